"""The units that are resampled: rows, clusters or blocks, or random buckets of them if many.

A unit's bucket depends on its row number or label alone, so files and clusters of machines
give the table that arrays give.
"""

import zlib
from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.groups import numbered
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array

MAX_UNITS = 4096
_BUCKET_BITS = 11
_INTEGER_DIGITS = 18  # any number of so many digits fits 64 bits


def _scramble(values: Array) -> Array:
    """SplitMix64's finaliser. Buckets such as row % K would follow any order in the data."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values


def _buckets_of(units: Array, salt: int) -> Array:
    spread = units * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    return _scramble(spread) >> np.uint64(64 - _BUCKET_BITS)


def group_by_block(block_size: int, n_blocks: int, batch: Batch) -> Batch:
    edges = (np.arange(n_blocks + 1) * block_size - batch.first_row).clip(0, batch.n_rows)
    codes = np.arange(n_blocks, dtype=np.uint16).repeat(np.diff(edges))
    return replace(batch, groups=numbered(codes, n_blocks))


def hash_blocks(block_size: int, salt: int, batch: Batch) -> Batch:
    codes = np.empty(batch.n_rows, np.uint16)

    def fill(bounds: tuple[int, int]) -> None:
        start, stop = bounds
        rows = np.arange(batch.first_row + start, batch.first_row + stop, dtype=np.uint64)
        codes[start:stop] = _buckets_of(rows // block_size, salt)

    parallel_map(fill, split_range(len(codes), 1 << 15))
    return replace(batch, groups=numbered(codes, 1 << _BUCKET_BITS))


def few_labels(batch: Batch) -> list[Labels] | None:
    """The labels of a batch's clusters, unless there are too many to resample one by one."""
    assert batch.groups
    used = np.zeros(len(batch.groups), bool)
    used[batch.groups.slots()] = True
    labels = [key.take(used) for key in batch.groups.labels]
    return match_rows(labels)[1] if used.sum() <= MAX_UNITS else None


def merge_labels(some: list[Labels] | None, others: list[Labels] | None) -> list[Labels] | None:
    if some is None or others is None:
        return None
    labels = match_rows(some, others)[1]
    return labels if len(labels[0].values) <= MAX_UNITS else None


def hash_clusters(salt: int, batch: Batch) -> Batch:
    assert batch.groups
    units = np.zeros(len(batch.groups), np.uint64)
    for key in batch.groups.labels:
        units = _scramble(units + np.where(key.missing, np.uint64(1), _fingerprints(key.values)))
    return replace(
        batch, groups=numbered(batch.groups.slots(_buckets_of(units, salt)), 1 << _BUCKET_BITS)
    )


def _fingerprints(values: Array) -> Array:
    """The same in every process, and for a number whether it was read as an integer or not."""
    if values.dtype.kind == "O":
        return np.array([_fingerprint_of_text(str(value)) for value in values], np.int64).view(
            np.uint64
        )
    if values.dtype.kind in "mM":
        return values.astype(f"{values.dtype.kind}8[us]").view(np.uint64)
    if values.dtype.kind == "f":
        whole = np.where(np.abs(values) < 2.0**63, values, 0).astype(np.int64)
        values = np.where(whole == values, whole, values.astype(np.float64).view(np.int64))
    return values.astype(np.int64).view(np.uint64)


def _fingerprint_of_text(text: str) -> int:
    """A text file gives an integer key as text."""
    if len(text) <= _INTEGER_DIGITS and text.removeprefix("-").isdecimal():
        return int(text)
    return zlib.crc32(text.encode(errors="replace"))
