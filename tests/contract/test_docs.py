"""The examples in the manual and in examples/ run, and print what they show."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastmetrics as fm

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SESSION = re.compile(r"^```pycon\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SESSION.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_in_a_page(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    # A fence ends an example here, so output may hold plain blank lines.
    sessions = SESSION.findall(page.read_text())
    text = "\n".join(session.replace("\n\n", "\n<BLANKLINE>\n") for session in sessions)
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def run_example(name, folder):
    command = [sys.executable, ROOT / "examples" / name]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_quickstart(tmp_path):
    assert "R2 of 100,000,000 rows: 0.84" in run_example("quickstart.py", tmp_path)


def test_comparing_models(tmp_path):
    assert "one prediction spoilt" in run_example("compare_models.py", tmp_path)
    assert (tmp_path / "diabetes_report.html").exists()


@pytest.mark.parametrize("name", fm.__all__)
def test_every_public_name_has_an_example(name):
    assert ">>>" in getattr(fm, name).__doc__
