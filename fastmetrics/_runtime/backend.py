"""The kernels, and the instruction set that was chosen for them at import."""

from _fastmetrics_native.simd import INSTRUCTION_SET

from fastmetrics._runtime import kernels

__all__ = ["INSTRUCTION_SET", "kernels"]
