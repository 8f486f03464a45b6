"""The fuzzers' invariants, on a fixed sample."""

import random

import pytest

from tests.fuzz import engine, linter, short_calls, wires


@pytest.mark.parametrize("batch", range(10))
@pytest.mark.sweep(1)
def test_mutated_outputs(batch):
    for seed in range(batch * 600, (batch + 1) * 600):
        engine.exercise(random.Random(seed).randrange)


@pytest.mark.parametrize("batch", range(4))
@pytest.mark.sweep(1)
def test_stencils_change_no_result(batch):
    for seed in range(batch * 1500, (batch + 1) * 1500):
        short_calls.exercise(random.Random(seed).randrange)


def test_generated_python(tmp_path):
    for seed in range(500):
        linter.exercise(random.Random(seed).randrange, tmp_path)


@pytest.mark.parametrize("batch", range(8))
@pytest.mark.sweep(1)
def test_garbled_replies(batch):
    for seed in range(batch * 1500, (batch + 1) * 1500):
        wires.exercise(random.Random(seed))
