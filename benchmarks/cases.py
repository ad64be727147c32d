"""Every timed case, by section."""

from benchmarks import (
    analysis,
    backtests,
    files,
    functions,
    grids,
    lazy,
    models,
    reports,
    segments,
    uncertainty,
)

SECTIONS = {
    "Functions": functions.CASES,
    "Reports": [*reports.CASES, *models.CASES],
    "Uncertainty": uncertainty.CASES,
    "Arrays of any shape": grids.CASES,
    "Groups and ranks": segments.CASES,
    "Comparing": analysis.CASES,
    "Forecasts": backtests.CASES,
    "Files": [*files.CASES, *lazy.CASES],
}
