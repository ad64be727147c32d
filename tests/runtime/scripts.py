"""Running code in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_python(code, before_import="", **environment):
    """What the code prints, followed by any errors."""
    prelude = f"{before_import}\nimport os, sys, numpy as np, fastmetrics as fm\n"
    run = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(code)],
        cwd=ROOT,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=100,
    )
    # A crash is a negative status on POSIX, and one such as 0xC0000005 on Windows.
    crash = "" if run.returncode in (0, 1) else f"Ended with status {run.returncode:#x}."
    return (run.stdout + run.stderr + crash).strip()
