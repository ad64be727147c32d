"""Every timed case, by section."""

from benchmarks import (
    analysis,
    backtests,
    files,
    functions,
    grids,
    models,
    reports,
    segments,
    uncertainty,
    verdicts,
)

SECTIONS = {
    "Functions": functions.CASES,
    "Reports": reports.CASES,
    "Models": models.CASES,
    "Uncertainty": uncertainty.CASES,
    "Arrays of any shape": grids.CASES,
    "Segments and ranks": segments.CASES,
    "Comparing": [*analysis.CASES, *verdicts.CASES],
    "Backtests": backtests.CASES,
    "Files": files.CASES,
}
