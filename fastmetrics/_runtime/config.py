"""A description of the running build, for bug reports and benchmarks."""

import platform

import numpy as np
from _fastmetrics_native import cpu

from fastmetrics._runtime.backend import INSTRUCTION_SET
from fastmetrics._runtime.threads import get_num_threads

__version__ = "0.1.0"


def show_config() -> None:
    """Print the instruction set, thread count and compiler in use.

    >>> fm.show_config()
    fastmetrics: ...
    instruction set: ...
    threads: ...
    compiler: ...
    """
    print(
        f"fastmetrics: {__version__}",
        f"instruction set: {INSTRUCTION_SET} (this CPU runs {', '.join(cpu.instruction_sets())})",
        f"threads: {get_num_threads()}",
        f"compiler: {cpu.compiler()}",
        f"Python: {platform.python_version()} on {platform.system()} {platform.machine()}",
        f"NumPy: {np.__version__}",
        sep="\n",
    )
