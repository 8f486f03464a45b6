import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from transformers import AutoTokenizer

from callsift import TokenizerPool
from tests.support import SMOL

TEXT = "one two three four five"


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMOL)


def test_racing_threads_load_once_and_get_the_right_ids(tokenizer):
    loads, ids, interval = [], tokenizer.encode(TEXT), sys.getswitchinterval()
    pool = TokenizerPool(lambda: loads.append(1) or tokenizer, size=3)
    assert loads == []

    def request(number):
        with pool.lease() as own:
            return own.encode(TEXT, truncation=True, max_length=number % 5 + 1), id(own)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(32) as threads:
            results, lent = zip(*threads.map(request, range(2000)), strict=True)
    finally:
        sys.setswitchinterval(interval)
    assert list(results) == [ids[: number % 5 + 1] for number in range(2000)]
    assert (loads, len(set(lent)) <= 3) == ([1], True)


def test_settings_do_not_reach_the_next_borrower(tokenizer):
    pool = TokenizerPool(lambda: tokenizer, size=1)
    with pytest.raises(KeyError), pool.lease() as own:
        own.padding_side = "left"
        own.backend_tokenizer.enable_truncation(2)
        own.backend_tokenizer.enable_padding(length=20)
        raise KeyError
    with pool.lease() as own:
        assert own.backend_tokenizer.encode(TEXT).ids == tokenizer.encode(TEXT)
        assert own.padding_side == "right"


def test_a_failed_load_can_be_retried(tokenizer):
    results = [tokenizer]
    pool = TokenizerPool(lambda: results[1], size=1)
    with pytest.raises(IndexError), pool.lease():
        pass
    results.append(tokenizer)
    with pool.lease(timeout=0) as own:
        assert own.encode(TEXT) == tokenizer.encode(TEXT)


def test_a_lease_is_exclusive():
    pool = TokenizerPool(object, size=1)
    with pool.lease(), pytest.raises(TimeoutError), pool.lease(timeout=0.01):
        pass


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_can_lease_what_a_parents_thread_holds(tokenizer):
    pool, held, done = (
        TokenizerPool(lambda: tokenizer, size=1),
        threading.Event(),
        threading.Event(),
    )

    def hold():
        with pool.lease():
            held.set()
            done.wait()

    threading.Thread(target=hold).start()
    held.wait()
    if (child := os.fork()) == 0:
        status = 1
        try:
            with pool.lease(timeout=5) as own:
                status = int(len(own.encode(TEXT)) != 5)
        finally:
            os._exit(status)
    done.set()
    assert os.waitpid(child, 0)[1] == 0
