"""What the readers of all formats have in common."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.source import RawBatch


class TextOptions(NamedTuple):
    """What the user said about text files. None means that it is found from each file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None


class EmptyFileError(ValueError):
    """A file holds nothing, not even column names. Among other files, it is passed over."""

    def __init__(self, message: str = "It is empty.") -> None:
        super().__init__(message)


class Section(NamedTuple):
    """A part of a file that one thread can read while others read the rest."""

    read: Callable[[], Iterator[RawBatch]]
    n_bytes: float  # of the file, for showing progress


def ready_section(batch: RawBatch, n_bytes: float) -> Section:
    """For rows that are already read or mapped."""
    return Section(lambda: iter([batch]), n_bytes)


def numbered_batch(columns: Mapping[Hashable, ArrayLike], n_rows_before: int) -> RawBatch:
    """Its messages count the file's rows from 1."""
    return RawBatch(columns, lambda row: f"row {n_rows_before + row + 1}")


@dataclass
class TableFile:
    """Reads some columns of one file, as often as it is asked to.

    A reader's errors need not name the file: its caller adds the name.
    """

    has_types: ClassVar[bool] = True  # False where every key is read as text

    path: Path
    numbers: Sequence[Hashable]  # the columns wanted, as the user spelt them
    keys: Sequence[Hashable]
    # Set where the keys are ids: nearly all differ, so they should stay Arrow or NumPy arrays
    # rather than be encoded as Groups.
    keys_are_ids: bool = field(default=False, init=False)
    # By the section's offset, so that reading again adds none.
    n_empty_rows: dict[int, int] = field(default_factory=dict, init=False)
    notes: set[str] = field(default_factory=set, init=False)  # sentences for the report

    @property
    def wanted(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.numbers, *self.keys]))

    @property
    def batch_rows(self) -> int:
        # Small batches stay in the cache. Large ones spread the cost of matching groups.
        return 1 << (20 if self.keys else 17)

    def column_names(self) -> list[str]:
        """All of the file's columns. This works when no column is wanted, too."""
        raise NotImplementedError

    def whole_column(self) -> Hashable | None:
        """If the file is one array rather than a table, the name under which to ask for it."""
        return None

    def text_keys(self) -> list[Hashable]:
        """The keys that this file holds as text."""
        return [] if self.has_types else list(self.keys)

    def sections(self) -> Iterator[Section]:
        """Each has at least one batch. A file without rows need have no section."""
        raise NotImplementedError
