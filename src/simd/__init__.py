"""The hot loops, which are compiled once for each instruction set.

Each build has a folder of its own. This package points its search path at one of them, so every
other module imports `simd.sweep`, say, and gets the build for this CPU.
"""

import os
from pathlib import Path

from _fastmetrics_native import cpu


def _choose_instruction_set() -> str:
    available = cpu.instruction_sets()
    wanted = os.environ.get("FASTMETRICS_ISA", "").strip().lower() or available[-1]
    if wanted not in available:
        raise ImportError(
            f"FASTMETRICS_ISA={wanted!r} is not available: this CPU runs {', '.join(available)}."
        )
    return wanted


INSTRUCTION_SET = _choose_instruction_set()
__path__ = [str(Path(__file__).parent / INSTRUCTION_SET)]
