"""Runs a command, and turns whatever stops it into one message and an exit status."""

import argparse
import io
import os
import signal
import sys
from pathlib import Path
from typing import Any

from fastmetrics._cli.inputs import (
    TWO_FILE_FORM,
    FileColumn,
    PairedFiles,
    names_files,
    open_inputs,
    split_column,
)
from fastmetrics._cli.output import write_result
from fastmetrics._cli.parser import build_parser
from fastmetrics._present.text import printable
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.wording import command_line_wording
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.source import Source
from fastmetrics._tasks.compare.compare import compare
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.evaluate.evaluate import evaluate
from fastmetrics._tasks.evaluate.report import Report
from fastmetrics._tasks.html_report.page import write_html_report


def main() -> int:
    parser = build_parser()
    options, more = parser.parse_known_args()
    if unknown := [word for word in more if word.startswith("-") and word != "-"]:
        options.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    options.files += more  # those that came after an option
    _check_call(options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = "utf-8" if options.format == "csv" else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with command_line_wording():
            write_result(_run(options), options.format)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 128 + signal.SIGPIPE
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print(f"fastmetrics: {printable(str(error).strip()) or 'Out of memory.'}", file=sys.stderr)
        return 2 if isinstance(error, InvalidParameterError) else 1
    return 0


def _check_call(options: argparse.Namespace) -> None:
    error = options.parser.error
    if len(set(options.pred)) < len(options.pred):
        error("--pred names a model twice")
    if options.true in options.pred:
        error(f"--true and --pred name the same column. {TWO_FILE_FORM}")
    if options.files and options.on:
        error(f"--on joins the files of --true and --pred, so give no FILE. {TWO_FILE_FORM}")
    path, column = split_column(options.true)
    if not options.files and column is None and not (Path(path).suffix or names_files(path)):
        error("give a FILE (- for standard input), or FILE:COL as --true and --pred")
    if options.cluster and options.block_size not in (None, "auto"):
        error("give --cluster or --block-size, not both")


def _run(options: argparse.Namespace) -> Report | Comparison:
    data, models, train = open_inputs(options)
    shared: dict[str, Any] = {"data": data, "sample_weight": options.weight}
    shared["nan_policy"] = options.nan_policy or "raise"
    result: Report | Comparison
    if options.command == "score":
        shared |= {"by": options.by, "metrics": options.metrics}
        if train:
            shared["y_train"] = _training_targets(train, omit=options.nan_policy == "omit")
        predictions = models if len(models) > 1 else next(iter(models.values()))
        result = evaluate(options.true, predictions, baselines=options.baselines, **shared)
    else:
        shared |= {"metric": options.metric or "rmse", "seed": options.seed or 0}
        shared["cluster"] = options.cluster
        if options.block_size not in (None, "auto"):
            shared["block_size"] = options.block_size
        result = compare(options.true, models, **shared)
    if options.html:
        write_html_report(options.html, options.true, models, **shared)
    return result


def _training_targets(train: FileColumn, omit: bool) -> Source:
    """As rows whose truth and prediction are both that column."""
    name = str(train.files) if train.column is ... else f"{train.files}:{train.column}"
    data = PairedFiles(train.files, {name: train, "y_train": train})
    return Arguments(name, "y_train", data, omit=omit).open()
