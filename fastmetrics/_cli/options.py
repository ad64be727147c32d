"""The options that commands have in common."""

import argparse
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

Parsed = TypeVar("Parsed")
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

EXIT_STATUSES = (
    "exit status: 0 on success, 1 for bad data, 2 for a wrong call, 3 for --fail-if-worse"
)
FILE_HELP = (
    "CSV or other text (compressed too), JSON Lines, XLSX, Parquet, Arrow, NPY or NPZ; a folder or "
    "glob; - for standard input"
)


def add_command(
    commands: Commands, name: str, summary: str, examples: str
) -> argparse.ArgumentParser:
    """A command with the options that all of them take."""
    command = commands.add_parser(
        name,
        help=summary,
        description=f"{summary.capitalize()}.",
        epilog=f"examples:\n{examples}\n{EXIT_STATUSES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.set_defaults(parser=command)
    command.register("action", None, _Once)
    add = command.add_argument
    add("--true", required=True, metavar="COL", help="the true values")
    add(
        "--pred",
        action="append",
        default=[],
        metavar="COL",
        help="a model's predictions; give one for each. In place of COL: interval(LO,HI,0.8), "
        "quantiles(Q10,Q90,[0.1,0.9]), ensemble(M1..M50) or normal(MEAN,SD), with NAME= in front "
        "to name the model",
    )
    add("--weight", metavar="COL", help="the weights")
    add("--nan-policy", choices=["raise", "omit"], help="omit leaves out rows with a missing value")
    add("--format", choices=["table", "json", "csv"], help="of the output (default: table)")
    _add_text_options(command)
    return command


def add_row_options(command: argparse.ArgumentParser) -> None:
    """What `score` and `compare` share: rows from one table or from several, and their groups."""
    add = command.add_argument
    add(
        "files",
        nargs="*",
        action="store",
        metavar="FILE",
        help=f"{FILE_HELP}. Without any, each COL of --true and --pred is FILE:COL, or just FILE "
        "if it has one column",
    )
    add(
        "--on",
        action="append",
        default=[],
        metavar="COL",
        help="the id that joins separate files; may be repeated (default: rows pair by position)",
    )
    add(
        "--by",
        action="append",
        default=[],
        type=parsed_by(_parse_key),
        metavar="KEY",
        help="also give each group's results; may be repeated. KEY is a column, every(COL,1w), "
        "bins(COL,10) or bins(COL,[0,10,50])",
    )
    add("--html", metavar="OUT", help="also write a report with plots to this file")


def add_verdict_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--reference", metavar="MODEL", help="what the others are held to (default: the best)")
    add(
        "--fail-if-worse",
        action="store_true",
        help="exit with 3 if any model is worse than --reference, in any group",
    )
    add("--seed", type=int, metavar="N", help="of the resamples (default: 0)")


def check_verdict_options(options: argparse.Namespace) -> None:
    # Against the best model, an improvement would make the old one "worse" and fail the gate.
    if options.fail_if_worse and options.reference is None:
        options.parser.error("--fail-if-worse needs --reference, the model to hold the others to")


def parsed_by(parse: Callable[[str], Parsed]) -> Callable[[str], Parsed]:
    """An argument's type, whose message argparse shows in place of its own "invalid value"."""

    def convert(text: str) -> Parsed:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def checked_by(check: Callable[[str], object]) -> Callable[[str], str]:
    """`parsed_by` for an argument that stays text."""

    def keep(text: str) -> str:
        check(text)
        return text

    return parsed_by(keep)


def _parse_key(text: str) -> object:
    from fastmetrics._tasks.segments import parse_key

    return parse_key(text)


def _add_text_options(command: argparse.ArgumentParser) -> None:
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
    add(
        "--date-format",
        metavar="FORMAT",
        help="such as %%d/%%m/%%Y (default: found from the dates)",
    )
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns (default: found from the rows)",
    )
    add("--sheet", metavar="NAME", help="the workbook's sheet to read")


class _Once(argparse.Action):
    """argparse would keep the last of two and say nothing."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[object] | None,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) is not self.default:
            parser.error(f"{option_string} may be given once")
        setattr(namespace, self.dest, values)
