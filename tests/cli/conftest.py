import json
import shlex
import sys
from typing import NamedTuple

import pytest

from fastmetrics._cli.main import main


class Printed(NamedTuple):
    output: str
    message: str

    @property
    def json(self):
        return json.loads(self.output)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in this process and in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def call(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["fastmetrics", *shlex.split(arguments)])
        try:
            found = main()
        except SystemExit as stop:
            found = stop.code
        printed = Printed(*capsys.readouterr())
        assert found == status, printed.message
        return printed

    return call
