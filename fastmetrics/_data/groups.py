"""Groups: a code for each row, and labels for each code."""

from dataclasses import dataclass, replace

import numpy as np
from _fastmetrics_native.hashing import rename_codes

from fastmetrics._data.chunks import Chunk
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Array


@dataclass(frozen=True)
class Groups:
    """A row's slot is its code minus `first`; the last slot also takes missing or negative codes.

    No two slots that have rows have the same labels, but a slot may have no rows.
    """

    codes: kernels.Column
    first: int
    labels: list[Labels]  # for each key
    names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels[0].values)

    def slots(self, renamed: Array | None = None) -> Array:
        """Each row's slot, or else renamed[slot], as a new int32 array."""
        return find_slots(self.codes, self.first, len(self), renamed)

    def relabelled(self, labels: Labels) -> "Groups":
        """Of a single key: the same rows, with other labels for the same slots."""
        return replace(self, labels=[labels])

    def renumbered(self, known: list[Labels]) -> "Groups":
        """With a slot for each row of `known` labels, in their order, and one for all others."""
        (ours, theirs), distinct = match_rows(self.labels, known)
        slot_of = np.full(len(distinct[0].values), -1, np.int32)
        slot_of[theirs] = np.arange(len(theirs))
        labels = [key.with_missing_label() for key in known]
        return coded(self.slots(slot_of[ours]), labels, self.names)


def find_slots(
    codes: kernels.Column, first: int, n_slots: int, renamed: Array | None = None
) -> Array:
    rows = kernels.Rows(codes, codes, None, True, None, codes, first, n_slots)
    slots = np.empty(rows.n_rows, np.int32)
    new_codes = None if renamed is None else renamed.astype(np.int32)

    def write(part: tuple[int, int]) -> None:
        kernels.write_groups(rows, *part, slots)
        if new_codes is not None:
            rename_codes(slots[slice(*part)], new_codes)

    parallel_map(write, cut(len(slots), 1 << 18))
    return slots


def coded(codes: Array | Chunk, labels: list[Labels], names: tuple[str, ...] = ()) -> Groups:
    return Groups(kernels.Column([[codes]]), 0, labels, names)


def numbered(codes: Array | Chunk, n_slots: int) -> Groups:
    """Groups that need no labels but their number."""
    return coded(codes, [Labels(np.arange(n_slots), np.zeros(n_slots, bool))])
