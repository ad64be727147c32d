"""From the values of one key to groups: by their range if they are small integers, else by hash."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from _fastmetrics_native.hashing import KeyIndex, mark_codes, rename_codes

from fastmetrics._data.chunks import EXACT_INTEGERS, Chunk
from fastmetrics._data.groups import Groups, coded, find_group_numbers
from fastmetrics._data.label_types import labels_of, labels_of_objects
from fastmetrics._data.labels import Labels
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array, Flags

_MAX_HASHED_ROWS = 1 << 22  # by one task
# A group takes a state whether it has rows or not.
_FEW_GROUPS, _MAX_SPARSE_GROUPS = 64, 1 << 20


class HashableChunk(NamedTuple):
    n_rows: int
    # Adds the chunk's rows start:stop to an index, and writes their codes.
    add_to_index: Callable[[KeyIndex, int, int, Array], None]
    missing: Flags | None


def encode_objects(items: Sequence[Any], name: str) -> Groups:
    try:
        distinct = dict.fromkeys(items)
        are_plain = not any(map(_is_wrapper, set(map(type, distinct))))
    except TypeError:  # such as arrays of no dimensions
        are_plain = False
    if not are_plain:
        items = [_unwrapped(item) if _is_wrapper(type(item)) else item for item in items]
        try:
            distinct = dict.fromkeys(items)
        except TypeError as error:
            raise TypeError(
                f"The key {name!r} must hold one plain value in each row: {error}."
            ) from None
    code_of = dict(zip(distinct, itertools.count()))
    codes = np.fromiter(map(code_of.__getitem__, items), np.int32, len(items))
    return deduplicated(codes, labels_of_objects(list(code_of)))


def deduplicated(codes: Array, labels: Labels) -> Groups:
    """Joins the labels that are equal in meaning only: the kinds of missing, 0.0 and -0.0."""
    ranks, distinct = labels.with_missing_label().ranks()
    return coded(ranks.astype(np.int32)[codes], [distinct])


def encode_fixed(chunks: list[Chunk], meaning: np.dtype[Any]) -> Groups:
    """Of values of a fixed size. `meaning` is their type, which for times is not the stored one."""
    stored = chunks[0].values.dtype
    n_rows = sum(len(chunk.values) for chunk in chunks)
    if stored.kind in "iub" and stored.isnative and n_rows:
        low, high = _extremes(chunks)
        if high - low < min(4 * n_rows + _FEW_GROUPS, 2**30) and max(-low, high) < EXACT_INTEGERS:
            return _encode_range(kernels.Column([list(chunks)]), low, high - low + 1, meaning)
    codes, index = hash_chunks([_hashable(chunk) for chunk in chunks])
    labels = labels_of(index.keys()[1].view(stored).astype(meaning.newbyteorder("=")))
    if stored.kind in "iuU":  # other values can be equal although their bytes differ
        return coded(codes, [labels.with_missing_label()])
    return deduplicated(codes, labels)


def hash_chunks(chunks: list[HashableChunk]) -> tuple[Array, KeyIndex]:
    """Codes in order of first appearance, and -1 where missing.

    Each task hashes a range of rows into an index of its own. The indexes are then merged.
    """
    starts = np.cumsum([0, *(chunk.n_rows for chunk in chunks)])
    codes = np.empty(starts[-1], np.int32)

    def hash_range(rows: tuple[int, int]) -> KeyIndex:
        index = KeyIndex()
        for i in range(starts.searchsorted(rows[0], "right") - 1, starts.searchsorted(rows[1])):
            chunk, first = chunks[i], int(starts[i])
            start, stop = max(rows[0] - first, 0), min(rows[1] - first, chunk.n_rows)
            if start == stop:
                continue
            own_codes = codes[first + start : first + stop]
            chunk.add_to_index(index, start, stop, own_codes)
            if chunk.missing is not None:
                own_codes[chunk.missing[start:stop]] = -1
        return index

    ranges = split_range(len(codes), min(max(-(-len(codes) // 4), 1 << 16), _MAX_HASHED_ROWS))
    index, *others = parallel_map(hash_range, ranges)
    renames = []
    for other, (start, stop) in zip(others, ranges[1:], strict=True):
        shared = np.empty(len(other), np.int32)
        index.add_strings(*other.keys(), shared)
        renames.append((codes[start:stop], shared))
    parallel_map(lambda pair: rename_codes(*pair), renames)
    return codes, index


def missing_flags(chunk: Chunk) -> Flags | None:
    if chunk.present is None:
        return chunk.missing
    present = np.unpackbits(chunk.present[chunk.first_bit // 8 :], bitorder="little")
    return np.logical_not(present[chunk.first_bit % 8 :][: len(chunk.values)])


def _is_wrapper(kind: type) -> bool:
    """Iterating over a tensor or a pyarrow array gives objects that do not compare by value."""
    is_array = hasattr(kind, "__array__") and not issubclass(kind, np.generic)
    return is_array or hasattr(kind, "as_py")


def _unwrapped(item: Any) -> Any:
    return item.as_py() if hasattr(item, "as_py") else np.ma.asanyarray(item).tolist()


def _hashable(chunk: Chunk) -> HashableChunk:
    def add_to_index(index: KeyIndex, start: int, stop: int, codes: Array) -> None:
        values = np.ascontiguousarray(chunk.values[start:stop])
        index.add_fixed(values[:, None].view(np.uint8), codes)

    return HashableChunk(len(chunk.values), add_to_index, missing_flags(chunk))


def _extremes(chunks: list[Chunk]) -> tuple[int, int]:
    """Of integers, counting whatever lies under a null. Each slice is read twice from the cache."""
    slices = [
        chunk.values[start:stop]
        for chunk in chunks
        for start, stop in split_range(len(chunk.values), 1 << 17)
        if stop > start
    ]
    ends = parallel_map(lambda values: (int(values.min()), int(values.max())), slices)
    return min(low for low, _ in ends), max(high for _, high in ends)


def _encode_range(
    column: kernels.Column, low: int, n_values: int, meaning: np.dtype[Any]
) -> Groups:
    """Integers in a narrow range need no hashing, and in a very narrow one are their own codes."""

    def labels_at(offsets: Array) -> list[Labels]:
        return [labels_of((low + offsets).astype(meaning)).with_missing_label()]

    if n_values <= min(max(column.n_rows // 4, _FEW_GROUPS), _MAX_SPARSE_GROUPS):
        return Groups(column, low, labels_at(np.arange(n_values)))
    group_numbers = find_group_numbers(column, low, n_values + 1)
    is_used = np.zeros(n_values + 1, bool)
    mark_codes(group_numbers, is_used.view(np.uint8))
    is_used[-1] = True
    used = np.flatnonzero(is_used)
    renamed = np.empty(n_values + 1, np.int32)  # only the pages in use take memory
    renamed[used] = np.arange(len(used))
    rename_codes(group_numbers, renamed)
    return coded(group_numbers, labels_at(used[:-1]))
