"""Options in messages, spelt the way the user would type them: as arguments or as flags."""

import contextlib
import json
import re
import shlex
import sys
from collections.abc import Iterator, Sequence

_RENAMED_FLAGS = {"y_true": "true", "y_pred": "pred", "sample_weight": "weight", "y_train": "train"}

# A fact about the whole process, so worker threads see it, and messages stay plain strings.
_on_command_line = False


@contextlib.contextmanager
def command_line_wording() -> Iterator[None]:
    """Within this block, messages name flags."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def on_command_line() -> bool:
    return _on_command_line


def listed(words: Sequence[str]) -> str:
    """As in a sentence.

    >>> listed(["a"]), listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def shell_word(text: str) -> str:
    """In quotes, if the user's shell needs them. Windows' cmd.exe knows only double ones."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w%+:./\\-]+", text):
        return text
    return '"' + text.replace('"', '""') + '"'


def option(name: str, value: str | int | None = None, *, of: str | None = None) -> str:
    """An option, with its value if one is given. `of` is the class or function that takes it.

    Call this where the message is made, not at import time.

    >>> option("nan_policy", "omit"), option("decimal", ",", of="Files")
    ('nan_policy="omit"', 'Files(decimal=",")')
    >>> with command_line_wording():
    ...     option("nan_policy", "omit"), option("encoding", of="Files")
    ('--nan-policy omit', '--encoding')
    """
    if _on_command_line:
        flag = "--" + _RENAMED_FLAGS.get(name, name).replace("_", "-")
        return flag if value is None else f"{flag} {shell_word(str(value))}"
    written = "..." if value is None else json.dumps(value)
    return f"{of}({name}={written})" if of else f"{name}={written}"
