"""Paths, globs and folders as one source of rows."""

import contextlib
import functools
import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from fastmetrics._data.batch import Result
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.labels import labels_of
from fastmetrics._data.parameters import check_option, invalid
from fastmetrics._runtime.errors import UnknownNameError
from fastmetrics._runtime.threads import parallel_fold
from fastmetrics._sources.files import text_formats
from fastmetrics._sources.files.binary import ArrowFile, NpyFile, ParquetFile, map_npy
from fastmetrics._sources.files.table_file import Section, TableFile, TextOptions, spelling
from fastmetrics._sources.pieces import Piece, Pieces

PathLike = str | os.PathLike[str]
# Given the bytes that one pass will read, a context that is told of those that it has read.
Progress = Callable[[float], contextlib.AbstractContextManager[Callable[[float], object]]]

_FORMATS: list[tuple[type[TableFile], tuple[bytes, ...], tuple[str, ...]]] = [
    (ParquetFile, (b"PAR1",), (".parquet", ".pq")),
    (ArrowFile, (b"ARROW1", b"\xff\xff\xff\xff"), (".arrow", ".arrows", ".feather", ".ipc")),
    (NpyFile, (b"\x93NUMPY",), (".npy",)),
]
_SUFFIXES_IN_FOLDERS = text_formats.SUFFIXES.union(*(f[2] for f in _FORMATS))
_MAX_KEPT_BYTES = 1 << 28


class _Location(NamedTuple):
    path: Path
    name: str


class Files:
    """Files to pass as `data=`, with the options that a CSV file may need. Else pass bare paths.

    `paths` is one or more files, folders or globs, or "-" for standard input. `separator` and
    `decimal` are found from each file unless given; `encoding` is UTF-8 unless given.

    >>> data = fm.Files("examples/diabetes_predictions.csv", decimal=".")
    >>> fm.evaluate("actual", "linear", data=data).n
    442
    """

    progress: Progress | None = None

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        *,
        separator: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self._patterns = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not self._patterns or not all(isinstance(p, str | os.PathLike) for p in self._patterns):
            raise TypeError(f"A list given as data must hold one or more paths. Got {paths!r:.80}.")
        separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise invalid("Files", "separator", "one character, or 'tab'", separator)
        if decimal is not None:
            check_option("Files", "decimal", decimal, (".", ","))
        try:
            b"\0\0\0\0".decode(encoding or "utf8")
        except LookupError:
            raise invalid("Files", "encoding", "the name of a text encoding", encoding) from None
        self._options = TextOptions(separator, decimal, encoding)
        self._copies: list[Any] = []

    def pieces(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> Pieces:
        files = []
        for path, name in self._locations:
            from_path = _partition_values(path, keys)
            own_keys = [key for key in keys if key not in from_path]
            with _blaming(name):
                file = _open(path, numbers, own_keys, self._options)
            files.append((file, name, from_path))
        return _FilePieces(files, keys, self)

    @functools.cached_property
    def _locations(self) -> list[_Location]:
        return [
            location for pattern in self._patterns for location in self._expand(os.fspath(pattern))
        ]

    def _expand(self, pattern: str) -> Iterable[_Location]:
        if pattern == "-":
            return [self._copy(sys.stdin.buffer, "standard input")]
        path = Path(pattern).expanduser()
        if path.exists() and not path.is_dir() and not path.is_file():  # a pipe
            with path.open("rb") as pipe:
                return [self._copy(pipe, pattern)]
        globbed = glob.iglob(str(path), recursive=True)  # noqa: PTH207 (Path.glob needs a root)
        matches = [path] if path.exists() else sorted(map(Path, globbed))
        found = [
            file for match in matches for file in (_files_in(match) if match.is_dir() else [match])
        ]
        if not path.exists():
            found = [file for file in dict.fromkeys(found) if file.name != "_SUCCESS"]
        if not found:
            cause = "The folder holds no data files" if path.is_dir() else "No file matches"
            raise FileNotFoundError(
                f"{pattern}: {cause if glob.has_magic(pattern) or matches else 'No such file'}."
            )
        return [_Location(file, str(file)) for file in found]

    def _copy(self, stream: Any, name: str) -> _Location:
        """To disk, so that it can be read twice. The copy goes when this object does."""
        copy = tempfile.NamedTemporaryFile(prefix="fastmetrics-")  # noqa: SIM115
        self._copies.append(copy)
        shutil.copyfileobj(stream, copy)
        copy.flush()
        return _Location(Path(copy.name), name)


class NpyColumns(Files):
    """A file for each column, which is named by its path."""

    def pieces(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> Pieces:
        arrays = {}
        for name in (*numbers, *keys):
            with _blaming(str(name)):
                arrays[name] = map_npy(Path(str(name)))
        file = NpyFile(Path(str(numbers[0])), numbers, keys, by_column=arrays)
        name = ", ".join(map(str, arrays))
        return _FilePieces(
            [(file, name, {})], keys, self, sum(array.nbytes for array in arrays.values())
        )


def _files_in(folder: Path) -> list[Path]:
    """Without the marker, checksum and unfinished files that writers leave."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(("_", ".")) and "=" not in path.name:
            continue
        if path.is_dir():
            found += _files_in(path)
        elif path.suffix.lower() in _SUFFIXES_IN_FOLDERS:
            found.append(path)
    return found


def _partition_values(path: Path, wanted: Sequence[Hashable]) -> dict[Hashable, str | None]:
    """The keys that folders such as region=west stand for."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in path.parent.parts if "=" in folder)
    values = {
        spelling(name): None if text == "__HIVE_DEFAULT_PARTITION__" else text
        for name, text in pairs
    }
    return {name: values[spelling(name)] for name in wanted if spelling(name) in values}


def _open(
    path: Path, numbers: Sequence[Hashable], keys: Sequence[Hashable], options: TextOptions
) -> TableFile:
    with path.open("rb") as file:
        start = file.read(8)
    for reader, magic, suffixes in _FORMATS:
        if start.startswith(magic) or path.suffix.lower() in suffixes:
            return reader(path, numbers, keys)
    return text_formats.open_file(path, numbers, keys, options)


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise type(error)(f"{name}: {os.strerror(error.errno or 0)}.") from None
    except UnknownNameError as error:
        raise UnknownNameError(f"{name}: {error}") from None
    except Exception as error:
        from_reader = isinstance(error, OSError) or type(error).__module__.startswith("pyarrow")
        if isinstance(error, MemoryError) or not (
            from_reader or isinstance(error, ValueError | TypeError)
        ):
            raise
        raise ValueError(f"{name}: {'It is cut off or damaged. ' * from_reader}{error}") from None


class _FilePieces(Pieces):
    def __init__(
        self,
        files: list[tuple[TableFile, str, dict[Hashable, str | None]]],
        keys: Sequence[Hashable],
        owner: Files,
        n_bytes: int | None = None,
    ) -> None:
        self._files, self._keys, self._owner = files, keys, owner
        self._n_bytes = n_bytes or sum(file.path.stat().st_size for file, _, _ in files)
        self.worth_keeping = self._n_bytes <= _MAX_KEPT_BYTES

    def fold(
        self, task: Callable[[Piece], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        has_rows = False

        def read(
            job: tuple[int, tuple[TableFile, str, dict[Hashable, str | None], Section]],
        ) -> Result:
            number, (_, name, from_path, unit) = job
            with _blaming(name):
                pieces = enumerate(unit.read())
                result = functools.reduce(
                    merge, (score(p, (number, i), from_path) for i, p in pieces)
                )
            advance(unit.n_bytes)
            return result

        def score(piece: Piece, number: Hashable, from_path: dict[Hashable, str | None]) -> Result:
            nonlocal has_rows
            n_rows = len(next(iter(piece.columns.values())))
            if n_rows:
                has_rows = True
            keys = {**(piece.keys or piece.columns), **_constant_keys(from_path, n_rows)}
            return task(piece._replace(keys=keys, number=number))

        progress = self._owner.progress or (lambda _: contextlib.nullcontext(lambda _: None))
        with progress(self._n_bytes) as advance, contextlib.closing(self._units()) as units:
            result = parallel_fold(read, enumerate(units), merge)
        if not has_rows:
            others = ", nor have the other files" * (len(self._files) > 1)
            raise ValueError(f"{self._files[0][1]}: It has no rows{others}.")
        return result

    def _units(self) -> Any:
        for file, name, from_path in self._files:
            with _blaming(name):
                for unit in file.sections():
                    yield file, name, from_path, unit

    def notes(self) -> list[str]:
        n_empty = sum(sum(file.n_empty_rows.values()) for file, _, _ in self._files)
        notes = [f"{name}: {note}" for file, name, _ in self._files for note in sorted(file.notes)]
        return notes + [f"Skipped {n_empty:,} empty row{'s' * (n_empty > 1)}."] * (n_empty > 0)

    def text_keys(self) -> list[str]:
        file, _, from_path = self._files[0]
        return [str(key) for key in self._keys if not file.has_types or key in from_path]


def _constant_keys(texts: dict[Hashable, str | None], n_rows: int) -> dict[Hashable, Groups]:
    return {
        name: coded(np.broadcast_to(np.int8(0), n_rows), [labels_of(np.array([text], object))])
        for name, text in texts.items()
    }
