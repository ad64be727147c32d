"""Every timed case, by section."""

from benchmarks import analysis, backtests, files, functions, models, reports, segments, verdicts

SECTIONS = {
    "Functions": functions.CASES,
    "Reports": reports.CASES,
    "Models": models.CASES,
    "Segments and ranks": segments.CASES,
    "Comparing": [*analysis.CASES, *verdicts.CASES],
    "Backtests": backtests.CASES,
    "Files": files.CASES,
}
