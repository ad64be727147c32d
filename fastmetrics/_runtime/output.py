"""Writing a file whole or not at all."""

import contextlib
import os
import shutil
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
    try:
        file = draft.open("x", encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise type(error)(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
