"""Chooses, once at import, the kernels for this CPU."""

import importlib
import os
from typing import TYPE_CHECKING

from _fastmetrics_native import cpu

__all__ = ["INSTRUCTION_SET", "kernels"]


def _choose_instruction_set() -> str:
    available = cpu.instruction_sets()
    wanted = os.environ.get("FASTMETRICS_ISA", "").strip().lower() or available[-1]
    if wanted not in available:
        raise ImportError(
            f"FASTMETRICS_ISA={wanted!r} is not available: this CPU runs {', '.join(available)}."
        )
    return wanted


INSTRUCTION_SET = _choose_instruction_set()

if TYPE_CHECKING:
    from _fastmetrics_native import baseline as kernels
else:
    kernels = importlib.import_module(f"_fastmetrics_native.{INSTRUCTION_SET}")
