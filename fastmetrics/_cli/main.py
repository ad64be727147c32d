"""Runs a command, and turns whatever stops it into one message and an exit status."""

import argparse
import glob
import importlib.util
import io
import os
import signal
import sys
from pathlib import Path
from typing import Any

from fastmetrics._cli.output import progress_bar, write_result
from fastmetrics._cli.parser import build_parser
from fastmetrics._present.text import printable
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.wording import command_line_wording
from fastmetrics._sources.arguments import open_arguments
from fastmetrics._sources.files.file_set import Files, NpyColumns
from fastmetrics._tasks.compare.compare import Comparison, compare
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
        message = str(error).replace('have evaluate leave them out with nan_policy="omit"', _OMIT)
        print(f"fastmetrics: {printable(message.strip()) or 'Out of memory.'}", file=sys.stderr)
        return 2 if isinstance(error, InvalidParameterError) else 1
    return 0


_OMIT = "leave them out with --nan-policy omit"


def _check_call(options: argparse.Namespace) -> None:
    error = options.parser.error
    if not options.files and not options.true.lower().endswith(".npy"):
        error("give a FILE (- for standard input), or NPY files as --true and --pred")
    if options.command == "compare":
        if len(set(options.pred)) < len(options.pred):
            error("--pred names a model twice")
        if options.cluster and options.block_size:
            error("give --cluster or --block-size, not both")
    if options.html and _is_input(Path(options.html), options):
        error("--html would overwrite an input")


def _is_input(path: Path, options: argparse.Namespace) -> bool:
    # Without a FILE, every column option names one.
    columns = () if options.files else ("true", "pred", "weight", "by", "cluster")
    values = [getattr(options, name, None) or [] for name in ("files", "train", *columns)]
    names = [name for value in values for name in ([value] if isinstance(value, str) else value)]
    matches = [match for name in names for match in glob.glob(name, recursive=True)]  # noqa: PTH207
    return path.exists() and any(Path(n).exists() and path.samefile(n) for n in names + matches)


def _open(options: argparse.Namespace, paths: list[str], kind: type[Files] = Files) -> Files:
    files = kind(
        paths, separator=options.separator, decimal=options.decimal, encoding=options.encoding
    )
    if sys.stderr.isatty() and importlib.util.find_spec("tqdm"):
        files.progress = progress_bar
    return files


def _run(options: argparse.Namespace) -> Report | Comparison:
    data = (
        _open(options, options.files)
        if options.files
        else _open(options, [options.true], NpyColumns)
    )
    shared: dict[str, Any] = {"data": data, "sample_weight": options.weight}
    shared["nan_policy"] = options.nan_policy or "raise"
    result: Report | Comparison
    if options.command == "score":
        shared |= {
            "by": options.by,
            "metrics": options.metrics,
            "y_train": _training_targets(options),
        }
        result, models = evaluate(options.true, options.pred, **shared), [options.pred]
    else:
        shared |= {"metric": options.metric or "rmse", "seed": options.seed or 0}
        shared |= {"cluster": options.cluster, "block_size": options.block_size}
        result, models = compare(options.true, options.pred, **shared), options.pred
    if options.html:
        write_html_report(options.html, options.true, models, **shared)
    return result


def _training_targets(options: argparse.Namespace) -> Any:
    if options.train is None:
        return None
    column, kind = (options.true, Files) if options.files else (options.train, NpyColumns)
    data = _open(options, [options.train], kind)
    return open_arguments(column, column, None, None, data, options.nan_policy == "omit")
