"""The command line's grammar."""

import argparse
from collections.abc import Callable
from typing import Any

from fastmetrics._metrics.names import EXAMPLES, make_request
from fastmetrics._runtime.config import __version__
from fastmetrics._tasks.compare.settings import check_metric

_SCORE_EXAMPLES = """\
  fastmetrics score test.csv --true actual --pred forecast
  fastmetrics score 'runs/*.parquet' --true y --pred p --by region --metrics mae,p90
  fastmetrics score test.csv --true y --pred old --pred new --baselines
  fastmetrics score --true solution.csv:y --pred submission.csv:y --on id
  fastmetrics score --true y.npy --pred p.npy --format json
  zcat test.tsv.gz | fastmetrics score - --true y --pred p --nan-policy omit
"""
_COMPARE_EXAMPLES = """\
  fastmetrics compare test.csv --true y --pred old --pred new --metric mae
  fastmetrics compare test.parquet --true y --pred a --pred b --cluster user --html report.html
  fastmetrics compare --true solution.csv:y --pred old.csv:y --pred new.csv:y --on id
"""
_STATUS = "\nexit status: 0 on success, 1 for bad data, 2 for a wrong call"


def _checked_by(check: Callable[[str], object]) -> Callable[[str], str]:
    def convert(text: str) -> str:
        try:
            check(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return text

    return convert


def _block_size(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"give auto or a positive whole number, not {text!r}")
    return text if text == "auto" else int(text)


class _Once(argparse.Action):
    """argparse would keep the last of two and say nothing."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        if getattr(namespace, self.dest) is not self.default:
            parser.error(f"{option} may be given once")
        setattr(namespace, self.dest, values)


def _add_command(commands: Any, name: str, summary: str, examples: str, pred_help: str) -> Any:
    command = commands.add_parser(
        name,
        help=summary,
        description=f"{summary.capitalize()}.",
        epilog=f"examples:\n{examples}{_STATUS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    # Both commands have every option's attribute, if only as None.
    command.set_defaults(parser=command, by=None, train=None, cluster=None, block_size=None)
    command.register("action", None, _Once)
    add = command.add_argument
    add(
        "files",
        nargs="*",
        action="store",
        metavar="FILE",
        help="CSV or other text (compressed too), JSON Lines, XLSX, Parquet, Arrow, NPY or NPZ; a "
        "folder or glob; - for standard input. Without any, --true and --pred are FILE:COL, or "
        "just FILE if it has one column",
    )
    add("--true", required=True, metavar="COL", help="the true values")
    add("--pred", required=True, action="append", metavar="COL", help=pred_help)
    add(
        "--on",
        action="append",
        metavar="COL",
        help="the id that joins separate files; may be repeated (default: rows pair by position)",
    )
    add("--weight", metavar="COL", help="the rows' weights")
    add("--nan-policy", choices=["raise", "omit"], help="omit leaves out rows with a missing value")
    add("--format", choices=["table", "json", "csv"], help="of the output (default: table)")
    add("--html", metavar="OUT", help="also write a report with plots to this file")
    add = command.add_argument_group("for text files and workbooks that need them").add_argument
    add(
        "--separator", metavar="CHAR", help="one character, or tab (default: found from the header)"
    )
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help=". or , (default: found from the numbers)",
    )
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns (default: found from the rows)",
    )
    add("--sheet", metavar="NAME", help="the workbook's sheet to read")
    return command.add_argument


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastmetrics",
        description="Score and compare regression predictions in files of any size.",
        epilog=f"examples:\n{_SCORE_EXAMPLES}{_COMPARE_EXAMPLES}{_STATUS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fastmetrics {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    pred = "a model's predictions; give one for each"
    add = _add_command(commands, "score", "score one model or several", _SCORE_EXAMPLES, pred)
    add("--by", action="append", metavar="COL", help="also score each group; may be repeated")
    add(
        "--metrics",
        type=_checked_by(lambda names: make_request(names, kinds=())),
        metavar="A,B",
        help=f"all, or any of {', '.join(EXAMPLES)}",
    )
    add(
        "--baselines", action="store_true", help="score the mean by every metric, in a further read"
    )
    add(
        "--train",
        metavar="FILE[:COL]",
        help="training targets, which give the baselines (default COL: as in --true)",
    )

    summary = "rank models, with paired intervals"
    add = _add_command(commands, "compare", summary, _COMPARE_EXAMPLES, pred)
    check = _checked_by(lambda name: check_metric("compare", name))
    add("--metric", type=check, metavar="NAME", help="what to rank by (default: rmse)")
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
    add("--seed", type=int, metavar="N", help="of the resamples (default: 0)")
    return parser
