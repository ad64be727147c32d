"""The examples in the manual and in examples/ run, and print what they show."""

import ast
import doctest
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import fastmetrics as fm

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
SESSION = re.compile(r"^```(pycon|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXACT = {doctest.ELLIPSIS: False, doctest.NORMALIZE_WHITESPACE: False}


class Terminal:
    """Runs the commands of a `console` block, and prints what a user would see."""

    def __init__(self):
        self.status = 0

    def run(self, command):
        if command == "echo $?":
            print(self.status)
            self.status = 0
            return
        assert self.status == 0, "The last command failed, and the page does not show it."
        program, *arguments = shlex.split(command)
        script = Path(sysconfig.get_path("scripts"), program)
        done = subprocess.run([script, *arguments], capture_output=True, encoding="utf-8")
        self.status = done.returncode
        print(done.stdout + done.stderr, end="")


def python_examples(session):
    # A fence ends an example here, so output may hold plain blank lines.
    return doctest.DocTestParser().get_examples(session.replace("\n\n", "\n<BLANKLINE>\n"))


def console_examples(session):
    for entry in re.split(r"^\$ ", session.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, output = entry.split("\n", 1)
        yield doctest.Example(f"_terminal.run({command!r})", output, options=EXACT)


def imported_packages(example):
    for node in ast.walk(ast.parse(example.source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if SESSION.search(text)])
def test_examples_in_a_page(page, tmp_path, monkeypatch):
    if sys.platform != "linux" and re.search("TreeRegressor|BoostingRegressor", PAGES[page]):
        pytest.skip(f"The trees that {page} fits differ slightly from one system to another")
    examples = []
    for language, session in SESSION.findall(PAGES[page]):
        examples += python_examples(session) if language == "pycon" else console_examples(session)
    for example in examples:
        for package in imported_packages(example):
            pytest.importorskip(package, reason=f"{page} needs {package}")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    terminal = Terminal()
    test = doctest.DocTest(examples, {"_terminal": terminal}, page, page, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test).failed == 0
    assert terminal.status == 0


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", PAGES[page])
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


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
