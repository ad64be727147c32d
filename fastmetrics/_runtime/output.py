"""Writing a file whole or not at all."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A file that takes the place of `path`, and its permissions, if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    draft = target.with_name(f".fastmetrics-{os.urandom(8).hex()}.tmp")
    with _naming(path):
        file = draft.open("x", encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        with file:
            # Windows' only mode is read-only, and such a file can be neither replaced nor removed.
            if target.exists() and sys.platform != "win32":
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        with _naming(path):  # Windows refuses while another program has the file open.
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """An error names the file that the user asked for, rather than the draft."""
    try:
        yield
    except OSError as error:
        reason = str(error.strerror).rstrip(".")
        raise type(error)(f"Cannot write {path}: {reason}.") from None
