"""`fastmetrics compare`, which can also be a gate for a new model."""

import argparse
from typing import Any

import fastmetrics as fm
from fastmetrics._cli.inputs import open_inputs
from fastmetrics._cli.options import (
    Commands,
    add_command,
    add_row_options,
    add_verdict_options,
    check_verdict_options,
    checked_by,
)
from fastmetrics._cli.output import Outcome
from fastmetrics._runtime.errors import InvalidParameterError

EXAMPLES = """\
  fastmetrics compare test.csv --true y --pred old --pred new --metric mae
  fastmetrics compare test.csv --true y --pred old --pred new --reference old --fail-if-worse
  fastmetrics compare test.parquet --true y --pred a --pred b --cluster user --html report.html
  fastmetrics compare --true solution.csv:y --pred old.csv:y --pred new.csv:y --on id
"""


def add_to(commands: Commands) -> None:
    command = add_command(commands, "compare", "rank models, with paired intervals", EXAMPLES)
    command.set_defaults(run=run)
    add_row_options(command)
    add = command.add_argument
    add(
        "--metric",
        type=checked_by(_check_metric),
        metavar="NAME",
        help="what to rank by (default: rmse, or what suits the kind of prediction)",
    )
    add(
        "--cluster",
        metavar="COL",
        help="resample the rows of each value together, such as a user's",
    )
    add(
        "--block-size",
        type=_block_size,
        metavar="auto|N",
        help="resample runs of N consecutive rows together; 1 if rows are independent "
        "(default: auto, which finds N from the errors)",
    )
    add_verdict_options(command)


def run(options: argparse.Namespace) -> Outcome:
    check_verdict_options(options)
    if options.cluster and options.block_size not in (None, "auto"):
        options.parser.error("give --cluster or --block-size, not both")
    inputs = open_inputs(options, cluster=options.cluster)
    shared: dict[str, Any] = {
        "data": inputs.data,
        "by": inputs.by,
        "metric": options.metric,
        "reference": _reference(options, list(inputs.models)),
        "sample_weight": options.weight,
        "cluster": options.cluster,
        "block_size": options.block_size or "auto",
        "seed": options.seed or 0,
        "nan_policy": options.nan_policy or "raise",
    }
    comparison = fm.compare(options.true, inputs.models, **shared)
    if options.html:
        fm.write_html_report(options.html, options.true, inputs.models, **shared)
    return judge(comparison, options.fail_if_worse)


def judge(comparison: "fm.Comparison", fail_if_worse: bool) -> Outcome:
    if fail_if_worse and comparison.table.n_rows < 2:  # such a gate could never fail
        raise InvalidParameterError("--fail-if-worse needs a model besides the reference.")
    failure = comparison.conclusion if fail_if_worse and comparison.any_worse else None
    return Outcome(comparison, comparison.groups or comparison.table, failure)


def _reference(options: argparse.Namespace, models: list[str]) -> str | None:
    """A model is known by its name, and by what its --pred says."""
    if options.reference is None:
        return None
    name_of = dict(zip(options.pred, models, strict=True)) | {name: name for name in models}
    if options.reference not in name_of:
        options.parser.error(f"--reference must be one of the models: {str(models)[1:-1]}")
    return name_of[options.reference]


def _check_metric(name: str) -> None:
    from fastmetrics._tasks.compare.settings import check_metric  # slow for the other commands

    check_metric("compare", name)


def _block_size(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"give auto or a positive whole number, not {text!r}")
    return text if text == "auto" else int(text)
