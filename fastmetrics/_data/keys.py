"""From columns of keys to groups, reading each library's memory in place."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from _fastmetrics_native import arrow
from _fastmetrics_native.hashing import KeyIndex, rename_codes

from fastmetrics._data.arrow import is_arrow, values_of, with_nulls
from fastmetrics._data.batch import Batch
from fastmetrics._data.chunks import EXACT_INTEGERS, Chunk
from fastmetrics._data.columns import check_lengths, is_instance_of
from fastmetrics._data.groups import Groups, coded, find_slots, numbered
from fastmetrics._data.labels import Labels, labels_of, match_rows, rank_rows
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Array, ArrayLike

_HASH_ROWS = 1 << 22
# A slot takes a state whether it has rows or not.
_FEW_SLOTS, _MAX_SPARSE_SLOTS = 64, 1 << 20

# Arrow's format codes for dates and times: how they are stored, and what they mean.
_TIME_TYPES = {
    "tdD": ("i4", "M8[D]"),
    "tdm": ("i8", "M8[ms]"),
    **{
        f"t{code}{unit[0]}": ("i8", f"{kind}8[{unit}]")
        for code, kind in (("s", "M"), ("D", "m"))
        for unit in ("s", "ms", "us", "ns")
    },
}

# Adds rows start:stop of one chunk to an index, and writes their codes.
Hasher = Callable[[KeyIndex, int, int, Array], None]


def name_keys(by: Any) -> dict[str, ArrayLike]:
    """The keys in a `by` argument that holds arrays: one, a list of them, or a mapping."""
    if isinstance(by, str):
        raise TypeError(
            f"by={by!r} names a column, which needs data=. Or pass the keys themselves."
        )
    if isinstance(by, Mapping):
        return {str(name): key for name, key in by.items()}
    if hasattr(by, "columns") and getattr(by, "ndim", 2) == 2:
        return {str(name): by[name] for name in getattr(by, "column_names", by.columns)}
    is_list = isinstance(by, list | tuple) and len(by) > 0
    several = is_list and hasattr(by[0], "__len__") and not isinstance(by[0], str | bytes)
    keys = by if several else [by]
    names = [getattr(key, "name", None) if not hasattr(key, "chunksize") else None for key in keys]
    if not all(name and isinstance(name, str) for name in names) or len(set(names)) < len(keys):
        names = ["group"] if len(keys) == 1 else [f"group_{i}" for i in range(len(keys))]
    return dict(zip(map(str, names), keys, strict=True))


def group_rows(keys: Mapping[str, ArrayLike], n_rows: int) -> Groups:
    groups = [encode(key, name) for name, key in keys.items()]
    check_lengths([n_rows, *(key.codes.n_rows for key in groups)], "y_true and the keys")
    combined = groups[0]
    for key in groups[1:]:
        pairs = encode(combined.slots() * np.int64(len(key)) + key.slots(), "by")
        left, right = np.divmod(pairs.labels[0].values, len(key))
        labels = [*(known.take(left) for known in combined.labels), key.labels[0].take(right)]
        combined = replace(pairs, labels=labels)
    return replace(combined, names=tuple(keys))


def encode(key: Any, name: str) -> Groups:
    """The groups of one key."""
    if isinstance(key, Groups):
        return key
    if any(is_instance_of(type(key), "pandas", kind) for kind in ("Series", "Index")):
        key = _pandas_values(key)
    if is_instance_of(type(key), "pandas", "Categorical"):
        return coded(key.codes, [labels_of(np.asarray(key.categories)).with_missing_slot()])
    if is_instance_of(type(key), "polars", "Series") and hasattr(key.dtype, "categories"):
        return _encode_polars_categories(key, name)
    if is_instance_of(type(key), "torch", "Tensor"):
        key = key.detach()
    if hasattr(key, "_mask") and hasattr(key, "_data"):  # masked, in NumPy or in pandas
        key = np.ma.array(key._data, mask=key._mask)
    elif hasattr(key, "__arrow_array__") and getattr(key.dtype, "storage", "") == "pyarrow":
        key = key.__arrow_array__()
    if is_arrow(key) and (groups := _encode_arrow(arrow.read_chunks(key))) is not None:
        return groups
    is_list = isinstance(key, list | tuple)  # as objects, or NumPy would turn NaN into "nan"
    array = np.array(key, object) if is_list else np.asarray(key)
    if array.ndim != 1:
        raise ValueError(f"The key {name!r} must be one column, not of shape {array.shape}.")
    missing = np.ma.getmaskarray(key) if np.ma.is_masked(key) else None
    if array.dtype.kind in "OT":
        return _encode_objects(
            array if missing is None else np.where(missing, np.nan, array.astype(object)), name
        )
    return _encode_fixed([Chunk(array, missing)], array.dtype)


def _pandas_values(column: Any) -> Any:
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    if hasattr(column.array, "to_timestamp"):  # periods
        return column.array.to_timestamp().to_numpy()
    return column.array.tz_convert(None).to_numpy() if hasattr(column.dtype, "tz") else column.array


def _encode_polars_categories(key: Any, name: str) -> Groups:
    # Exporting them as an Arrow dictionary would recode every row.
    physical = key.to_physical()
    groups = encode(physical, name)
    codes = groups.labels[0]
    known = type(key)(codes.values).cast(physical.dtype).cat.to(key.dtype, strict=False)
    texts = np.fromiter(known.cast(str).fill_null("").to_list(), object, len(known))
    return replace(groups, labels=[Labels(texts, codes.missing)])


def _encode_objects(values: Array, name: str) -> Groups:
    items = values.tolist()
    try:
        code_of = dict(zip(dict.fromkeys(items), itertools.count()))
    except TypeError as error:
        raise TypeError(
            f"The key {name!r} must hold one plain value in each row: {error}."
        ) from None
    codes = np.fromiter(map(code_of.__getitem__, items), np.int32, len(items))
    return deduplicated(codes, labels_of(np.fromiter(code_of, object, len(code_of))))


def deduplicated(codes: Array, labels: Labels) -> Groups:
    """Joins the labels that are equal in meaning only: the kinds of missing, 0.0 and -0.0."""
    ranks, distinct = rank_rows([labels.with_missing_slot()])
    return coded(ranks.astype(np.int32)[codes], distinct)


def _encode_fixed(chunks: list[Chunk], meaning: np.dtype[Any]) -> Groups:
    stored = chunks[0].values.dtype
    n_rows = sum(len(chunk.values) for chunk in chunks)
    if stored.kind in "iub" and stored.isnative and n_rows:
        column = kernels.Column([list(chunks)])
        low, high = _extremes(chunks)
        if high - low < min(4 * n_rows + _FEW_SLOTS, 2**30) and max(-low, high) < EXACT_INTEGERS:
            return _encode_range(column, int(low), int(high - low) + 1, meaning)

    def hasher(chunk: Chunk) -> Hasher:
        return lambda index, start, stop, codes: index.add_fixed(
            np.ascontiguousarray(chunk.values[start:stop])[:, None].view(np.uint8), codes
        )

    codes, index = _hash([(len(c.values), hasher(c), _missing_flags(c)) for c in chunks])
    labels = labels_of(index.keys()[1].view(stored).astype(meaning.newbyteorder("=")))
    if stored.kind in "fmM":
        return deduplicated(codes, labels)
    return coded(codes, [labels.with_missing_slot()])


def _extremes(chunks: list[Chunk]) -> tuple[int, int]:
    """Of integers, counting whatever lies under a null. Each slice is read twice from the cache."""
    slices = [
        chunk.values[start:stop]
        for chunk in chunks
        for start, stop in cut(len(chunk.values), 1 << 17)
        if stop > start
    ]
    ends = parallel_map(lambda values: (int(values.min()), int(values.max())), slices)
    return min(low for low, _ in ends), max(high for _, high in ends)


def _encode_range(
    column: kernels.Column, low: int, n_values: int, meaning: np.dtype[Any]
) -> Groups:
    """Integers in a narrow range need no hashing, and in a very narrow one are their own codes."""

    def labels_at(offsets: Array) -> list[Labels]:
        return [labels_of((low + offsets).astype(meaning)).with_missing_slot()]

    if n_values <= min(max(column.n_rows // 4, _FEW_SLOTS), _MAX_SPARSE_SLOTS):
        return Groups(column, low, labels_at(np.arange(n_values)))
    slots = find_slots(column, low, n_values + 1)
    renamed = np.zeros(n_values + 1, np.int32)  # only the pages in use take memory
    renamed[slots] = renamed[-1] = 1
    used = np.flatnonzero(renamed)
    renamed[used] = np.arange(len(used))
    rename_codes(slots, renamed)
    return coded(slots, labels_at(used[:-1]))


def _missing_flags(chunk: Chunk) -> Array | None:
    if chunk.present is None:
        return chunk.missing
    present = np.unpackbits(chunk.present[chunk.first_bit // 8 :], bitorder="little")
    return present[chunk.first_bit % 8 :][: len(chunk.values)] == 0  # type: ignore[no-any-return]


def _hash(chunks: list[tuple[int, Hasher, Array | None]]) -> tuple[Array, KeyIndex]:
    """Codes in order of first appearance, -1 where missing. Threads hash apart, then agree."""
    starts = [0, *itertools.accumulate(length for length, _, _ in chunks)]
    codes = np.empty(starts[-1], np.int32)

    def overlaps(start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        for i, (first, last) in enumerate(itertools.pairwise(starts)):
            if max(first, start) < min(last, stop):
                yield i, max(first, start), min(last, stop)

    def hash_range(rows: tuple[int, int]) -> KeyIndex:
        index = KeyIndex()
        for i, start, stop in overlaps(*rows):
            _, hasher, missing = chunks[i]
            hasher(index, start - starts[i], stop - starts[i], codes[start:stop])
            if missing is not None:
                codes[start:stop][missing[start - starts[i] : stop - starts[i]]] = -1
        return index

    ranges = cut(len(codes), min(max(-(-len(codes) // 4), 1 << 16), _HASH_ROWS))
    index, *others = parallel_map(hash_range, ranges)
    renames = []
    for other, (start, stop) in zip(others, ranges[1:], strict=True):
        shared = np.empty(len(other), np.int32)
        index.add_strings(*other.keys(), shared)
        renames.append((codes[start:stop], shared))
    parallel_map(lambda pair: rename_codes(*pair), renames)
    return codes, index


def _encode_arrow(chunks: list[arrow.Array]) -> Groups | None:
    """None for the types that are better left to the key's own conversion to NumPy."""
    if not chunks:
        return None
    code = chunks[0].format
    if chunks[0].dictionary is not None:
        return _encode_dictionaries(chunks)
    if code in ("u", "U", "vu"):
        codes, index = _hash([(c.length, _string_hasher(c), _null_flags(c)) for c in chunks])
        return coded(codes, [_decode_strings(index).with_missing_slot()])
    if code[:3] in _TIME_TYPES:
        stored, meaning = _TIME_TYPES[code[:3]]
        return _encode_fixed(
            [with_nulls(c, values_of(c, stored)) for c in chunks], np.dtype(meaning)
        )
    if not chunks[0].holds_numbers:
        return None
    numbers = [with_nulls(chunk, np.asarray(chunk)) for chunk in chunks]
    return _encode_fixed(numbers, numbers[0].values.dtype)


def _null_flags(chunk: arrow.Array) -> Array | None:
    return _missing_flags(with_nulls(chunk, np.broadcast_to(0, chunk.length)))


def _string_hasher(chunk: arrow.Array) -> Hasher:
    if chunk.format == "vu":
        views = values_of(chunk, "V16").view(np.uint32).reshape(-1, 4)
        sizes = chunk.buffer(chunk.n_buffers - 1, np.int64, chunk.n_buffers - 3)
        texts = [chunk.buffer(2 + i, np.uint8, size) for i, size in enumerate(sizes)]
        return lambda index, start, stop, codes: index.add_views(views[start:stop], texts, codes)
    offsets = values_of(chunk, "i4" if chunk.format == "u" else "i8", extra=chunk.length > 0)
    text = chunk.buffer(2, np.uint8, offsets[-1] if chunk.length else 0)
    return lambda index, start, stop, codes: index.add_strings(
        offsets[start : stop + 1], text, codes
    )


def _decode_strings(index: KeyIndex) -> Labels:
    offsets, text = index.keys()
    data = text.tobytes()
    # What lies under a null need not be text; no row has that label.
    strings = [data[a:b].decode(errors="replace") for a, b in itertools.pairwise(offsets.tolist())]
    return Labels(np.fromiter(strings, object, len(strings)), np.zeros(len(strings), bool))


def _encode_dictionaries(chunks: list[arrow.Array]) -> Groups | None:
    entries = _encode_arrow([c.dictionary for c in chunks if c.dictionary is not None])
    if entries is None:
        return None
    sizes = [chunk.dictionary.length for chunk in chunks if chunk.dictionary is not None]
    indices = [with_nulls(chunk, np.asarray(chunk)) for chunk in chunks]
    slots = np.split(entries.slots(), np.cumsum(sizes)[:-1])
    if all(np.array_equal(own, np.arange(len(own))) for own in slots):
        # The chunks agree on one dictionary, so their indices are the codes.
        return Groups(kernels.Column([indices]), 0, entries.labels)
    pieces = [
        numbered(chunk, len(own) + 1).slots(np.append(own, -1))
        for own, chunk in zip(slots, indices, strict=True)
    ]
    return Groups(kernels.Column([pieces]), 0, entries.labels)


def regroup(known: list[Labels], batch: Batch) -> Batch:
    """The same rows with a slot for each known row of labels, in their order, and one to spare."""
    assert batch.groups
    (ours, theirs), distinct = match_rows(batch.groups.labels, known)
    slot_of = np.full(len(distinct[0].values), -1, np.int32)
    slot_of[theirs] = np.arange(len(theirs))
    labels = [key.with_missing_slot() for key in known]
    return replace(
        batch, groups=coded(batch.groups.slots(slot_of[ours]), labels, batch.groups.names)
    )
