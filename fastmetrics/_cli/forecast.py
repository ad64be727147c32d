"""`fastmetrics forecast`, which is `evaluate_forecasts` on files."""

import argparse

import fastmetrics as fm
from fastmetrics._cli.compare import judge
from fastmetrics._cli.inputs import Opener, models_in
from fastmetrics._cli.options import (
    FILE_HELP,
    Commands,
    add_command,
    add_verdict_options,
    check_verdict_options,
    checked_by,
    parsed_by,
)
from fastmetrics._cli.output import Outcome
from fastmetrics._metrics.names import list_metrics, make_request

EXAMPLES = """\
  fastmetrics forecast test.csv --history train.csv --true y --pred ets --time month --season 12
  fastmetrics forecast cv.parquet --history full.parquet --true y --pred ets --pred lgbm \\
      --by unique_id --time ds --cutoff cutoff --season 7 --compare mase
"""
_TABLES = ("summary", "series", "steps", "cutoffs", "pooled")


def add_to(commands: Commands) -> None:
    command = add_command(commands, "forecast", "score forecasts of many series", EXAMPLES)
    command.set_defaults(run=run)
    add = command.add_argument
    add("files", nargs="+", action="store", metavar="FILE", help=f"the forecasts: {FILE_HELP}")
    add(
        "--history",
        action="append",
        metavar="FILE",
        help="the series' past, for scaled errors and baselines; may be repeated",
    )
    add("--by", action="append", metavar="COL", help="what names a series; may be repeated")
    add("--time", metavar="COL", help="each row's time (default: the rows are in order)")
    add("--cutoff", metavar="COL", help="the last time that each forecast had seen")
    add("--freq", metavar="STEP", help="such as 1d, 1mo or rows (default: found from the times)")
    add("--season", type=int, metavar="N", help="the steps in a season (default: 1)")
    add("--scale-lag", type=int, metavar="N", help="of the scaled errors (default: the season)")
    add(
        "--skip-leading-zeros",
        action="store_true",
        help="start each scale at the series' first value that is not zero",
    )
    add(
        "--intervals",
        type=parsed_by(_levels),
        metavar="A,B",
        help="levels such as 0.8, whose bounds are in columns such as ets-lo-80 and ets-hi-80",
    )
    add(
        "--metrics",
        type=checked_by(_check_metrics),
        metavar="A,B",
        help="mase, rmsse, scaled_crps, or any that score takes",
    )
    add(
        "--baselines",
        action=argparse.BooleanOptionalAction,
        help="score the naive forecasts too (default: if there is a history)",
    )
    add("--table", choices=_TABLES, help="print only this table (default for CSV: summary)")
    add(
        "--compare",
        type=checked_by(_check_metrics),
        metavar="METRIC",
        help="print a comparison of the models by this metric",
    )
    add_verdict_options(command)


def run(options: argparse.Namespace) -> Outcome:
    _check_call(options)
    opener = Opener(options)
    data = opener.open(*options.files)
    models = models_in(data, options)
    report = fm.evaluate_forecasts(
        options.true,
        models or [],
        data=data,
        history=opener.open(*options.history) if options.history else None,
        by=options.by,
        time=options.time,
        cutoff=options.cutoff,
        freq=options.freq,
        date_format=options.date_format,
        season=1 if options.season is None else options.season,
        scale_lag=options.scale_lag,
        skip_leading_zeros=options.skip_leading_zeros,
        intervals=options.intervals,
        sample_weight=options.weight,
        metrics=options.compare or options.metrics,
        baselines=options.baselines,
        nan_policy=options.nan_policy or "raise",
    )
    if options.compare:
        # A gate is about the models: a naive forecast that loses to the reference is no failure.
        gated = list(dict.fromkeys([*models, options.reference]))
        comparison = report.compare(
            options.compare,
            models=gated if options.fail_if_worse else None,
            reference=options.reference,
            seed=options.seed or 0,
        )
        return judge(comparison, options.fail_if_worse)
    table = getattr(report, options.table or "summary")
    return Outcome(report, table, table_only=options.table is not None)


def _check_call(options: argparse.Namespace) -> None:
    error = options.parser.error
    check_verdict_options(options)
    if not options.compare and (options.reference is not None or options.seed is not None):
        error("--reference and --seed need --compare METRIC")
    if options.compare and (options.table or options.metrics):
        error("--compare prints only the comparison, so it takes no --table or --metrics")
    if options.table == "cutoffs" and not options.cutoff:
        error("--table cutoffs needs --cutoff")


def _check_metrics(text: str) -> None:
    # Imported here, so that the other commands start sooner.
    from fastmetrics._tasks.forecasts.metrics import SCALED_NAMES, forecast_metric

    unscaled = [forecast_metric(name).unscaled for name in list_metrics(text)]
    make_request(unscaled, SCALED_NAMES, kinds=())


def _levels(text: str) -> list[float]:
    from fastmetrics._tasks.forecasts.models import check_level  # see _check_metrics

    return [check_level(float(level)) for level in text.split(",")]
