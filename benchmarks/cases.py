"""Every timed case, by section."""

from benchmarks import functions

SECTIONS = {"Functions": functions.CASES}
