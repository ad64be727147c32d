"""Runs a command, and turns whatever stops it into one message and an exit status."""

import argparse
import itertools
import os
import sys

from fastmetrics._cli import compare, forecast, score
from fastmetrics._cli.inputs import REPEAT_PRED
from fastmetrics._cli.options import EXIT_STATUSES
from fastmetrics._cli.output import Outcome, set_up_streams, write_outcome
from fastmetrics._cli.paths import names_files
from fastmetrics._present.text import printable
from fastmetrics._runtime.config import __version__
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.wording import command_line_wording

_COMMANDS = (score, compare, forecast)
_BAD_DATA, _WRONG_CALL, _WORSE_MODEL = 1, 2, 3
_INTERRUPTED, _CLOSED_PIPE = 130, 141  # as a POSIX shell reports SIGINT and SIGPIPE


def main() -> int:
    with command_line_wording():
        set_up_streams()
        options = _parse_arguments()
        try:
            outcome: Outcome = options.run(options)
            write_outcome(outcome, options.format)
        except KeyboardInterrupt:
            return _INTERRUPTED
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
            return _CLOSED_PIPE
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            _complain(str(error).strip() or "Out of memory.")
            return _WRONG_CALL if isinstance(error, InvalidParameterError) else _BAD_DATA
    if outcome.failure:
        _complain(" ".join(outcome.failure.splitlines()))
        return _WORSE_MODEL
    return 0


def _parse_arguments() -> argparse.Namespace:
    examples = "".join(command.EXAMPLES for command in _COMMANDS)
    parser = argparse.ArgumentParser(
        prog="fastmetrics",
        description="Score and compare predictions and forecasts in files of any size.",
        epilog=f"examples:\n{examples}\n{EXIT_STATUSES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fastmetrics {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for command in _COMMANDS:
        command.add_to(commands)
    options, more = parser.parse_known_args()
    if unknown := [word for word in more if word.startswith("-") and word != "-"]:
        options.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    options.files += more  # those that came after an option
    for before, word in itertools.pairwise(sys.argv):
        is_stray = before in (options.pred or ()) and word in options.files[1:]
        if is_stray and not names_files(word):
            options.parser.error(f"{word!r} is not a file. {REPEAT_PRED}")
    return options


def _complain(message: str) -> None:
    print(f"fastmetrics: {printable(message)}", file=sys.stderr)
