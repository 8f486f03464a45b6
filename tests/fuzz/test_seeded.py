"""The fuzzers' invariants, on a fixed sample."""

import random

import pytest

from tests.fuzz import engine, linter, short_calls, wires


@pytest.mark.parametrize("batch", range(20))
@pytest.mark.sweep(1)
def test_mutated_outputs(batch):
    for seed in range(batch * 300, (batch + 1) * 300):
        engine.exercise(random.Random(seed).randrange)


@pytest.mark.parametrize("batch", range(12))
@pytest.mark.sweep(1)
def test_stencils_change_no_result(batch):
    for seed in range(batch * 500, (batch + 1) * 500):
        short_calls.exercise(random.Random(seed).randrange)


@pytest.mark.parametrize("batch", range(5))
@pytest.mark.sweep(1)
def test_generated_python(tmp_path, batch):
    for seed in range(batch * 100, (batch + 1) * 100):
        linter.exercise(random.Random(seed).randrange, tmp_path)


@pytest.mark.parametrize("batch", range(8))
@pytest.mark.sweep(1)
def test_garbled_replies(batch):
    for seed in range(batch * 1500, (batch + 1) * 1500):
        wires.exercise(random.Random(seed))
