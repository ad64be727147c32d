"""Every timed case, by section."""

from benchmarks import functions, reports

SECTIONS = {"Functions": functions.CASES, "Reports": reports.CASES}
