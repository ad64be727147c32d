"""Every timed case, by section."""

from benchmarks import analysis, files, functions, reports

SECTIONS = {
    "Functions": functions.CASES,
    "Reports": reports.CASES,
    "Comparing": analysis.CASES,
    "Files": files.CASES,
}
