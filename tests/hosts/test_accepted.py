"""The tests of what a grammar accepts, once more in xgrammar itself."""

import pytest

from callsift.testing._walks import Walker
from tests.writing.test_accepted import *  # noqa: F403


@pytest.fixture
def recognizer():
    return lambda tag: Walker(tag, (), is_harsh=False)
