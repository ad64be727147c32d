"""Every timed case, by section."""

from benchmarks import analysis, files, functions, models, reports

SECTIONS = {
    "Functions": functions.CASES,
    "Reports": reports.CASES,
    "Models": models.CASES,
    "Comparing": analysis.CASES,
    "Files": files.CASES,
}
