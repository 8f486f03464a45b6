import shutil

import pytest

from tests.support import ROOT, run

_GENERATED = (".*cache", ".git", ".hypothesis", ".venv*", "__pycache__", "build", "*.egg-info")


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
