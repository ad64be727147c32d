"""One of several files whose rows are to be paired."""

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.files.ids import Ids, join_chunks
from fastmetrics._sources.files.reader import FileReader, count_rows
from fastmetrics._sources.source import RawBatch


@dataclass
class Side:
    """One of the files to pair. Its mappings go from the caller's names to the file's columns."""

    files: Files
    numbers: dict[Hashable, Hashable] = field(default_factory=dict)
    keys: dict[Hashable, Hashable] = field(default_factory=dict)

    def open(self, ids: Sequence[str] = ()) -> FileReader:
        """Its numbers, with its keys or else with `ids`."""
        numbers, keys = self.numbers.values(), ids or self.keys.values()
        return self.files.open(list(dict.fromkeys(numbers)), list(dict.fromkeys(keys)), bool(ids))

    def renamed(self, batch: RawBatch) -> RawBatch:
        keys = batch.keys or {}
        return RawBatch(
            {name: batch.columns[column] for name, column in self.numbers.items()},
            keys={name: keys[column] for name, column in self.keys.items()},
        )

    def load_ids(self, names: Sequence[str]) -> "Loaded":
        source = self.open(names)
        batches = load(source)
        keys = [batch.keys or {} for batch in batches]
        columns = {name: join_chunks(name, [own[name] for own in keys]) for name in names}
        return Loaded(Ids(str(self.files), columns), source, batches)


class Loaded(NamedTuple):
    ids: Ids
    source: FileReader
    batches: list[RawBatch]  # with the side's numbers


def load(source: FileReader) -> list[RawBatch]:
    # Without `locate`, which may hold a file's text.
    batches = source.fold(lambda batch: [batch._replace(locate=None)], operator.iadd)
    return [batch for batch in batches if count_rows(batch)]
