"""These tests need the real servers: `make test-adapters` and `make test-litellm`."""

import os

os.environ.update(DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_UPDATE_CHECK="1")
