import pytest

from callsift.cli import main
from tests.support import write_files


@pytest.fixture
def callsift(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(command, files=None):
        write_files(tmp_path, files or {})
        return main(command.split()), *capsys.readouterr()

    return call
