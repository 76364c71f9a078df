import os
import sys

import pytest
from hypothesis import settings

os.environ.setdefault("GOMP_SPINCOUNT", "30000")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A function from an architecture to the folder of a tiny random model."""
    from tiny_models import save_tiny_model

    folders = {}

    def folder_of(architecture="llama", context=1024):
        if (architecture, context) not in folders:
            folder = tmp_path_factory.mktemp(architecture)
            folders[architecture, context] = save_tiny_model(folder, architecture, context)
        return folders[architecture, context]

    return folder_of


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `selfmend` in this process, and gives its exit status, output and errors."""
    from selfmend.cli import main

    def run(*arguments):
        monkeypatch.setenv("COLUMNS", "400")
        monkeypatch.setattr(sys, "argv", ["selfmend", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
