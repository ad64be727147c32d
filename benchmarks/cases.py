"""Every timed case, by section."""

from benchmarks import analysis, functions, reports

SECTIONS = {"Functions": functions.CASES, "Reports": reports.CASES, "Comparing": analysis.CASES}
