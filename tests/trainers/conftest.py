"""These tests need the real trainers: `make test-trainers`. A missing one is an error."""

import os

import pytest

from tests.support import GRANITE

os.environ.update(DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")


@pytest.fixture
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(GRANITE)
