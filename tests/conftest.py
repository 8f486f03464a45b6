import os
import shutil
from collections import defaultdict
from random import Random

import pytest

from tests.support import ROOT, run

_GENERATED = (".*cache", ".git", ".hypothesis", ".venv*", "__pycache__", "build", "*.egg-info")


def pytest_collection_modifyitems(config, items):
    """Keep a seeded sample of each test that is marked `sweep`, unless all cases are asked for."""
    if (seed := os.environ.get("CALLSIFT_SAMPLE", "all")) == "all":
        return
    sweeps, left_out = defaultdict(list), set()
    least = int(os.environ.get("CALLSIFT_LEAST_CASES", "0"))
    for item in items:
        if mark := item.get_closest_marker("sweep"):
            sweeps[item.nodeid.partition("[")[0], max(mark.args[0], least)].append(item)
    for (test, size), cases in sweeps.items():
        left_out.update(Random(f"{seed} {test}").sample(cases, max(len(cases) - size, 0)))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="module")
def upstream():
    """A scripted back end on loopback."""
    from tests.serving import serving_upstream  # not every test environment has its packages

    with serving_upstream() as server:
        yield server


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """The path for the log of a module's server."""
    return tmp_path_factory.mktemp("server") / "log"


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The project as it is now, committed to a scratch repository."""
    folder = tmp_path_factory.mktemp("repository") / "callsift"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(*_GENERATED))
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-qm",
        "All",
        cwd=folder,
    )
    return folder
