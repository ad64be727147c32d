"""Telling the file from the column in an argument such as FILE:COL."""

import glob
import re
from pathlib import Path

# Such as C:\ or C:/, or \\?\C:\ for a long path.
_DRIVE = re.compile(r"([\\/]{2}[?.][\\/])?[A-Za-z]:[\\/]")


def split_column(text: str) -> tuple[str, str | None]:
    """FILE:COL as its parts. Either may hold colons, so FILE is the longest start that exists."""
    if names_files(text):
        return text, None
    drive = _DRIVE.match(text)
    first = drive.end() if drive else 1
    colons = [place for place in range(first, len(text)) if text[place] == ":"]
    if not colons:
        return text, None
    end = max((colon for colon in colons if names_files(text[:colon])), default=colons[-1])
    return text[:end], text[end + 1 :]


def names_files(pattern: str) -> bool:
    path = Path(pattern).expanduser()
    return pattern == "-" or path.exists() or any(glob.iglob(str(path), recursive=True))  # noqa: PTH207
