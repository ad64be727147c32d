"""`fastmetrics score`, which is `evaluate` on files."""

import argparse
from typing import Any

import fastmetrics as fm
from fastmetrics._cli.inputs import open_inputs
from fastmetrics._cli.options import Commands, add_command, add_row_options, checked_by
from fastmetrics._cli.output import Outcome
from fastmetrics._cli.paired_files import FileColumn, PairedFiles
from fastmetrics._metrics import names
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.source import Source

EXAMPLES = """\
  fastmetrics score test.csv --true actual --pred forecast
  fastmetrics score 'runs/*.parquet' --true y --pred p --by 'every(ts,1w)' --metrics mae,p90
  fastmetrics score test.csv --true y --pred old --pred new --baselines
  fastmetrics score test.csv --true y --pred 'interval(lo,hi,0.8)'
  fastmetrics score --true solution.csv:y --pred submission.csv:y --on id
  fastmetrics score --true y.npy --pred p.npy --axis 0 --format json
  zcat test.tsv.gz | fastmetrics score - --true y --pred p --nan-policy omit
"""


def add_to(commands: Commands) -> None:
    command = add_command(commands, "score", "score one model or several", EXAMPLES)
    command.set_defaults(run=run)
    add_row_options(command)
    add = command.add_argument
    add(
        "--metrics",
        type=checked_by(lambda metrics: names.make_request(metrics, kinds=())),
        metavar="A,B",
        help=f"all, or any of {', '.join(names.EXAMPLES)}",
    )
    add(
        "--baselines", action="store_true", help="score the mean by every metric, in a further read"
    )
    add(
        "--train",
        metavar="FILE[:COL]",
        help="training targets, which give the baselines (default COL: as in --true)",
    )
    add(
        "--axis",
        type=_axes,
        metavar="I,J",
        help="the axes of NPY or NPZ arrays to reduce; each cell of the others gets its own scores",
    )
    add("--where", metavar="COL", help="a boolean mask; cells where it is false are not scored")


def run(options: argparse.Namespace) -> Outcome:
    if options.html and (options.axis is not None or options.where):
        options.parser.error("--html reports on one column, so it takes no --axis or --where")
    inputs = open_inputs(options, where=options.where, train=options.train)
    shared: dict[str, Any] = {
        "data": inputs.data,
        "by": inputs.by,
        "metrics": options.metrics,
        "sample_weight": options.weight,
        "nan_policy": options.nan_policy or "raise",
    }
    if inputs.train:
        shared["y_train"] = _training_targets(inputs.train, options)
    models = inputs.models
    report = fm.evaluate(
        options.true,
        models if len(models) > 1 else next(iter(models.values())),
        axis=options.axis,
        where=options.where,
        baselines=options.baselines,
        **shared,
    )
    if options.html:
        fm.write_html_report(options.html, options.true, models, **shared)
    details = report.groups or (report.outputs if options.axis is not None else None)
    if not details and options.baselines:
        return Outcome(report, _beside_baselines(report, list(models)))
    return Outcome(report, details or report.models or _overall(report))


def _axes(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(axis) for axis in text.split(","))
    except ValueError:
        message = f"give whole numbers, such as 0 or 1,2, not {text!r}"
        raise argparse.ArgumentTypeError(message) from None


def _training_targets(train: FileColumn, options: argparse.Namespace) -> Source:
    """As rows whose truth and prediction are both that column."""
    name = str(train.files) if train.column is ... else f"{train.files}:{train.column}"
    data = PairedFiles(train.files, {name: train, "y_train": train})
    omit = options.nan_policy == "omit"
    return Arguments(name, "y_train", data, omit=omit, any_shape=True, axis=options.axis).open()


def _beside_baselines(report: fm.Report, models: list[str]) -> fm.Table:
    labels = [*models, *(f"predicting {name}" for name in report.baselines["baseline"])]
    own = report.models or _overall(report)
    scores = {name: [*own[name], *report.baselines[name]] for name in report}
    return fm.Table({"model": labels, "n": [report.n] * len(labels), **scores})


def _overall(report: fm.Report) -> fm.Table:
    overall = {"n": report.n, "n_missing": report.n_missing, **report}
    return fm.Table({name: [value] for name, value in overall.items()}, 0)
