"""Paths, globs and folders as one source of rows."""

import collections
import contextlib
import itertools
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from fastmetrics._data.column_names import find_columns, spelling
from fastmetrics._data.parameters import check_option, invalid
from fastmetrics._runtime.errors import InvalidParameterError, UnknownNameError
from fastmetrics._sources.files.discovery import Location, find_files, identity, without_repeats
from fastmetrics._sources.files.formats import open_file
from fastmetrics._sources.files.lakehouse import check_not_in_table
from fastmetrics._sources.files.reader import FileReader, Progress, naming_file
from fastmetrics._sources.files.table_file import EmptyFileError, TextOptions
from fastmetrics._sources.source import TableReader

PathLike = str | os.PathLike[str]


class FileColumns(NamedTuple):
    """What a file holds."""

    columns: list[str]
    whole_column: Hashable | None  # see TableFile.whole_column


class Files:
    """Files to pass as `data=`, with the options that a text file or workbook may need.

    Args:
        paths: One or more files, folders or globs, or "-" for standard input.
        separator: The character between the fields. By default it is found from each file.
        decimal: The decimal mark, "." or ",". By default it is found from each file.
        encoding: The encoding of the text. The default is UTF-8.
        header: Whether the first row names the columns, where that is unclear.
        sheet: The name of the workbook's sheet to read.
        date_format: How times are spelt, in the codes of strptime, where that is unclear.

    >>> data = fm.Files("examples/diabetes_predictions.csv", decimal=".")
    >>> fm.evaluate("actual", "linear", data=data).n
    442
    """

    progress: Progress | None = None
    date_format: str | None = None

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        *,
        separator: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        date_format: str | None = None,
    ) -> None:
        patterns = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not patterns or not all(isinstance(p, str | os.PathLike) for p in patterns):
            raise TypeError(f"A list given as data must hold one or more paths. Got {paths!r:.80}.")
        self._patterns = [os.fspath(pattern) for pattern in patterns]
        separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise invalid("Files", "separator", "one character, or 'tab'", separator)
        if decimal is not None:
            check_option("Files", "decimal", decimal, (".", ","))
        try:
            b"\0\0\0\0".decode(encoding or "utf8")
        except LookupError:
            raise invalid("Files", "encoding", "the name of a text encoding", encoding) from None
        if header is not None and not isinstance(header, bool):
            raise invalid("Files", "header", "True, False or None", header)
        if sheet is not None and not isinstance(sheet, str):
            raise invalid("Files", "sheet", "the name of a sheet", sheet)
        if date_format is not None and not isinstance(date_format, str):
            raise invalid("Files", "date_format", 'a format such as "%d/%m/%Y"', date_format)
        self.date_format = date_format
        self._options = TextOptions(separator, decimal, encoding, header, sheet)
        self._copies: dict[str, _CopyOnDisk] = {}

    def __str__(self) -> str:
        return ", ".join("standard input" if p == "-" else p for p in self._patterns)

    def reader(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> TableReader:
        self._check_spellings(numbers)
        return self.open(numbers, keys)

    def open(
        self, numbers: Sequence[Hashable], keys: Sequence[Hashable], keys_are_ids: bool = False
    ) -> FileReader:
        locations = self._locations()
        return FileReader(locations, numbers, keys, self._options, self.progress, keys_are_ids)

    def layout(self, known: Sequence[Hashable] = ()) -> FileColumns:
        """Of the first file that has columns. `known` ones help to find a text file's header."""
        for location in self._locations():
            with contextlib.suppress(EmptyFileError), naming_file(location.name):
                file = open_file(location.path, (), known, self._options)
                if names := file.column_names():
                    return FileColumns(names, file.whole_column())
        raise ValueError(f"{self}: It is empty.")

    def identities(self) -> set[Hashable]:
        """Of the files that will be read, found without reading any."""
        found = set()
        for pattern in self._patterns:
            if pattern == "-":
                with contextlib.suppress(OSError):  # it may be no file at all
                    found.add(identity(os.fstat(sys.stdin.fileno()), Path(pattern)))
            else:
                found |= {identity(file.path.stat(), file.path) for file in find_files(pattern)}
        return found

    def _check_spellings(self, numbers: Sequence[Hashable]) -> None:
        """Refuse y as the truth and Y as the prediction, if both find the same column."""
        for first, second in itertools.combinations(_spelt_alike(numbers), 2):
            with contextlib.suppress(UnknownNameError):  # reading will report it
                places = find_columns([first, second], self.layout(numbers).columns)
                if places[first] == places[second]:
                    raise InvalidParameterError(f"{first!r} and {second!r} name the same column.")

    def _locations(self) -> list[Location]:
        found = [file for pattern in self._patterns for file in self._find(pattern)]
        locations = without_repeats(found)
        check_not_in_table(locations)
        return locations

    def _find(self, pattern: str) -> list[Location]:
        """A pipe is copied to disk, to be read twice. The copy lasts as long as this object."""
        path = Path(pattern)
        is_pipe = path.exists() and not path.is_dir() and not path.is_file()
        if pattern not in self._copies:
            if pattern == "-":
                self._copies[pattern] = _CopyOnDisk(sys.stdin.buffer)
            elif is_pipe:
                with path.open("rb") as pipe:
                    self._copies[pattern] = _CopyOnDisk(pipe)
            else:
                return find_files(pattern)
        name = "standard input" if pattern == "-" else pattern
        return [Location(self._copies[pattern].path, name)]


def _spelt_alike(names: Sequence[Hashable]) -> list[Hashable]:
    counts = collections.Counter(map(spelling, names))
    return [name for name in names if counts[spelling(name)] > 1]


class _CopyOnDisk:
    """A private file that lasts as long as this object.

    It is not kept open, because Windows would then let no reader open it by its name.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        descriptor, name = tempfile.mkstemp(prefix="fastmetrics-")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as file:
            shutil.copyfileobj(stream, file)


def check_not_an_input(output: PathLike, data: object) -> None:
    """Refuse to write over a file that `data` reads, by whatever name. Other data passes."""
    path = Path(output).expanduser()
    if isinstance(data, str | os.PathLike | list | tuple):
        data = Files(data)
    if not path.exists() or not isinstance(data, Files):
        return
    if identity(path.stat(), path) in data.identities():
        raise InvalidParameterError(
            f"Writing {output} would overwrite an input. Choose another name."
        )
