"""Reading some columns of several files as one table, as often as is needed."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fastmetrics._data.batch import Result
from fastmetrics._data.groups import Groups
from fastmetrics._runtime.errors import UnknownNameError
from fastmetrics._runtime.progress import show_progress
from fastmetrics._runtime.threads import parallel_fold
from fastmetrics._sources.files.discovery import Location
from fastmetrics._sources.files.file_keys import as_text, constant_key, partition_values
from fastmetrics._sources.files.formats import open_file
from fastmetrics._sources.files.table_file import EmptyFileError, Section, TableFile, TextOptions
from fastmetrics._sources.source import Access, RawBatch, TableReader

# Given the bytes that one pass will read, a context that is told of those that it has read.
Progress = Callable[[float], contextlib.AbstractContextManager[Callable[[float], object]]]

MAX_CACHED_BYTES = 1 << 28
_MAX_NOTES = 5
_PARTITION_HINT = " A folder such as region=west gives a key only if it is below the path given."


@contextlib.contextmanager
def naming_file(name: str) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise type(error)(f"{name}: {os.strerror(error.errno or 0)}.") from None
    except EmptyFileError as error:
        raise EmptyFileError(f"{name}: {error}") from None
    except UnknownNameError as error:
        hint = _PARTITION_HINT if "=" in str(Path(name).parent) else ""
        raise UnknownNameError(f"{name}: {error}{hint}") from None
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) or type(error).__module__.startswith("pyarrow"):
            raise ValueError(f"{name}: It is cut off or damaged. {error}") from None
        if isinstance(error, ValueError | TypeError):
            raise ValueError(f"{name}: {error}") from None
        raise


def count_rows(batch: RawBatch) -> int:
    column = next(iter((batch.columns or batch.keys or {}).values()))
    return column.codes.n_rows if isinstance(column, Groups) else len(column)


class _Version(NamedTuple):
    """What writing to a file, or replacing it, changes."""

    n_bytes: int
    modified: int
    inode: int

    @classmethod
    def of(cls, path: Path) -> "_Version":
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, status.st_ino)


@dataclass
class _File:
    name: str
    reader: TableFile
    partition: dict[Hashable, str | None]  # the keys that its folders give
    version: _Version

    def check_unchanged(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if _Version.of(self.reader.path) == self.version:
                return
        raise ValueError(
            f"{self.name}: It changed while it was being read. Try again once it is written."
        ) from None


def _numbered_passes() -> Progress:
    numbers = itertools.count(1)
    return lambda n_bytes: show_progress(n_bytes, next(numbers))


class FileReader(TableReader):
    def __init__(
        self,
        locations: Sequence[Location],
        numbers: Sequence[Hashable],
        keys: Sequence[Hashable],
        options: TextOptions,
        progress: Progress | None,
        keys_are_ids: bool = False,
    ) -> None:
        self._locations, self._keys = locations, keys
        self.progress: Progress | None = progress or _numbered_passes()
        self._files: list[_File] = []
        self._empty_files: dict[str, EmptyFileError] = {}
        for location in locations:
            with self._passing_over_empty(location.name), naming_file(location.name):
                version, partition = _Version.of(location.path), partition_values(location, keys)
                own_keys = [key for key in keys if key not in partition]
                reader = open_file(location.path, numbers, own_keys, options)
                reader.keys_are_ids = keys_are_ids
                self._files.append(_File(location.name, reader, partition, version))
        self._text_keys = self._find_text_keys()
        self._converted_keys: set[Hashable] = set()
        self.n_bytes = sum(file.version.n_bytes for file in self._files)
        self.access = Access(worth_caching=self.n_bytes <= MAX_CACHED_BYTES)

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        has_rows = False

        def run(batch: RawBatch) -> Result:
            nonlocal has_rows
            if count_rows(batch):
                has_rows = True
            return update(batch)

        def read(job: tuple[int, tuple[_File, Section]]) -> Result:
            number, (file, section) = job
            with naming_file(file.name):
                result = functools.reduce(merge, map(run, self._read(file, section, number)))
            advance(section.n_bytes)
            return result

        with self._one_pass() as (sections, advance):
            result = parallel_fold(read, enumerate(sections), merge)
        if not has_rows:
            raise self._no_rows()
        return result

    def stream(self) -> Generator[RawBatch]:
        """The batches one after another, for a reader that must keep in step with other files."""
        with self._one_pass() as (sections, advance):
            for number, (file, section) in enumerate(sections):
                with naming_file(file.name):
                    yield from self._read(file, section, number)
                advance(section.n_bytes)

    def notes(self) -> list[str]:
        notes = [f"{f.name}: {note}" for f in self._files for note in sorted(f.reader.notes)]
        if len(notes) > _MAX_NOTES + 1:
            notes[_MAX_NOTES:] = [f"There are {len(notes) - _MAX_NOTES:,} more notes on files."]
        n_empty = sum(sum(file.reader.n_empty_rows.values()) for file in self._files)
        if n_empty:
            notes.append(f"Skipped {n_empty:,} empty {'row' if n_empty == 1 else 'rows'}.")
        if names := list(self._empty_files):
            others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
            notes.append(f"Skipped the empty file {names[0]}{others}.")
        return notes

    def untyped_keys(self) -> list[str]:
        untyped = set(self._converted_keys)
        for file in self._files:
            untyped.update(file.partition if file.reader.has_types else self._keys)
        return [str(key) for key in self._keys if key in untyped & self._text_keys]

    def check_unchanged(self) -> None:
        for file in self._files:
            file.check_unchanged()

    @contextlib.contextmanager
    def _one_pass(
        self,
    ) -> Iterator[tuple[Iterator[tuple[_File, Section]], Callable[[float], object]]]:
        progress = self.progress or (lambda _: contextlib.nullcontext(lambda _: None))
        try:
            with progress(self.n_bytes) as advance, contextlib.closing(self._sections()) as found:
                yield found, advance
        except Exception:
            self.check_unchanged()  # which would explain any other failure
            raise
        self.check_unchanged()

    def _sections(self) -> Generator[tuple[_File, Section]]:
        has_sections = False
        for file in self._files:
            with self._passing_over_empty(file.name), naming_file(file.name):
                for section in file.reader.sections():
                    has_sections = True
                    yield file, section
        if not has_sections:
            raise self._no_rows()

    def _read(self, file: _File, section: Section, number: int) -> Iterator[RawBatch]:
        for i, batch in enumerate(section.read()):
            keys = {}
            for name in self._keys:
                if name in file.partition:
                    is_id = file.reader.keys_are_ids
                    keys[name] = constant_key(file.partition[name], count_rows(batch), is_id)
                    continue
                keys[name] = key = (batch.keys or batch.columns)[name]
                if name in self._text_keys and (text := as_text(key)) is not key:
                    keys[name] = text
                    self._converted_keys.add(name)
            yield batch._replace(keys=keys, number=(number, i))

    def _find_text_keys(self) -> set[Hashable]:
        """A key that is text in any file is read as text from all, so that 1 and "1" are equal."""
        found: set[Hashable] = set()
        for file in self._files:
            found.update(file.partition)
            is_known = len(self._files) == 1 and file.reader.has_types  # nothing to agree with
            if not is_known and not found.issuperset(self._keys):
                with self._passing_over_empty(file.name), naming_file(file.name):
                    found.update(file.reader.text_keys())
        return found

    @contextlib.contextmanager
    def _passing_over_empty(self, name: str) -> Iterator[None]:
        try:
            yield
        except EmptyFileError as error:
            self._empty_files[name] = error

    def _no_rows(self) -> ValueError:
        name = self._locations[0].name
        if len(self._locations) > 1:
            return ValueError(f"{name}: It has no rows, nor have the other files.")
        return ValueError(str(self._empty_files.get(name, f"{name}: It has no rows.")))
