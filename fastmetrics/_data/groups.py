"""Groups: a code for each row, and labels for each code."""

from dataclasses import dataclass, replace

import numpy as np
from _fastmetrics_native.hashing import rename_codes

from fastmetrics._data.chunks import Chunk
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array


@dataclass(frozen=True)
class Groups:
    """A row's group is its code minus `first`. The last one also takes missing or negative codes.

    No two groups that have rows have the same labels, but a group may have no rows.
    """

    codes: kernels.Column
    first: int
    labels: list[Labels]  # for each key
    names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels[0].values)

    def slots(self, renamed: Array | None = None) -> Array:
        """Each row's group number, or else renamed[number], as a new int32 array."""
        return find_group_numbers(self.codes, self.first, len(self), renamed)

    def relabelled(self, labels: Labels) -> "Groups":
        """Of a single key: the same rows, with other labels for the same groups."""
        return replace(self, labels=[labels])

    def renumbered(self, known: list[Labels]) -> "Groups":
        """With a group for each row of `known` labels, in their order, and one for all others."""
        (ours, theirs), distinct = match_rows(self.labels, known)
        number_of = np.full(len(distinct[0].values), -1, np.int32)
        number_of[theirs] = np.arange(len(theirs))
        labels = [key.with_missing_label() for key in known]
        renamed, n_known = number_of[ours], len(theirs)
        are_in_place = np.array_equal(renamed[:n_known], np.arange(n_known))
        if are_in_place and len(self) > n_known and (renamed[n_known:] < 0).all():
            return replace(self, labels=labels)  # All higher codes fall in the last group.
        return coded(self.slots(renamed), labels, self.names)


def find_group_numbers(
    codes: kernels.Column, first: int, n_groups: int, renamed: Array | None = None
) -> Array:
    rows = kernels.Rows(codes, codes, None, True, None, codes, first, n_groups)
    group_numbers = np.empty(rows.n_rows, np.int32)
    new_codes = None if renamed is None else renamed.astype(np.int32)

    def write(part: tuple[int, int]) -> None:
        kernels.write_groups(rows, *part, group_numbers)
        if new_codes is not None:
            rename_codes(group_numbers[slice(*part)], new_codes)

    parallel_map(write, split_range(len(group_numbers), 1 << 18))
    return group_numbers


def coded(codes: Array | Chunk, labels: list[Labels], names: tuple[str, ...] = ()) -> Groups:
    return Groups(kernels.Column([[codes]]), 0, labels, names)


def numbered(codes: Array | Chunk, n_groups: int) -> Groups:
    """Groups that need no labels but their number."""
    return coded(codes, [Labels(np.arange(n_groups), np.zeros(n_groups, bool))])
