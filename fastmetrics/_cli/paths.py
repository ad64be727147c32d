"""Telling the file from the column in an argument such as FILE:COL."""

import glob
from pathlib import Path


def split_column(text: str) -> tuple[str, str | None]:
    """FILE:COL as its parts. Either may hold colons, so FILE is the longest start that exists."""
    if names_files(text):
        return text, None
    for end in reversed(range(1, len(text))):
        if text[end] == ":" and names_files(text[:end]):
            return text[:end], text[end + 1 :]
    path, _, column = text.rpartition(":")
    is_drive = len(path) == 1 and column.startswith(("/", "\\"))
    return (path, column) if path and not is_drive else (text, None)


def names_files(pattern: str) -> bool:
    path = Path(pattern).expanduser()
    return pattern == "-" or path.exists() or any(glob.iglob(str(path), recursive=True))  # noqa: PTH207
