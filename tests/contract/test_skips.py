"""Without its library a test skips and says why, and CI's option makes that a failure."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIP = "pytest.importorskip('not_installed')"
SKIPPED_TEST = f"import pytest\ndef test_it(): {SKIP}\n"
SKIPPED_MODULE = f"import pytest\n{SKIP}\n"


@pytest.mark.parametrize("source", [SKIPPED_TEST, SKIPPED_MODULE], ids=["test", "module"])
@pytest.mark.parametrize("options", [[], ["--fail-on-skip"]], ids=["plain", "strict"])
def test_a_skip_fails_only_on_request(tmp_path, source, options):
    shutil.copy(Path(__file__).parents[2] / "conftest.py", tmp_path)
    (tmp_path / "test_skipped.py").write_text(source)
    (tmp_path / "test_passed.py").write_text("def test_it(): pass\n")
    command = [sys.executable, "-m", "pytest", "-rfEs", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "could not import 'not_installed'" in done.stdout
    assert (done.returncode != 0) == bool(options)
