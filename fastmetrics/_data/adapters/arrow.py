"""Arrow memory, read in place through the C data interface. pyarrow and polars export it."""

import itertools
from typing import Any

import numpy as np
from _fastmetrics_native import arrow
from _fastmetrics_native.hashing import KeyIndex

from fastmetrics._data.adapters.base import Adapter, Numbers, not_numbers
from fastmetrics._data.chunks import Chunk
from fastmetrics._data.groups import Groups, coded, numbered
from fastmetrics._data.key_codes import HashableChunk, encode_fixed, hash_chunks, missing_flags
from fastmetrics._data.labels import Labels
from fastmetrics._data.zones import zone_named
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array

_STRINGS, _LARGE_STRINGS, _STRING_VIEWS, _STRUCT, _DECIMALS = "u", "U", "vu", "+s", "d:"

# The format codes of dates, timestamps and durations: how they are stored, and what they mean.
_TIME_TYPES = {
    "tdD": ("i4", "M8[D]"),
    "tdm": ("i8", "M8[ms]"),
    **{f"ts{unit[0]}": ("i8", f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")},
    **{f"tD{unit[0]}": ("i8", f"m8[{unit}]") for unit in ("s", "ms", "us", "ns")},
}


class ArrowProducer(Adapter):
    """An object of any library that offers Arrow's interface, and none that NumPy knows."""

    is_plain = False  # it may be a stream

    def read_numbers(self, value: Any, name: str) -> Numbers:
        chunks = arrow.read_chunks(value)
        if (column := _as_numbers(chunks)) is not None:
            return column
        if any(array.format.startswith(_DECIMALS) for array in (chunks[0], *chunks[0].children)):
            raise TypeError(
                f"{name} holds decimals, which are read only from a data frame or through data=. "
                "Cast them to DOUBLE, or name the columns, as in fm.evaluate('y', 'p', data=query)."
            )
        raise not_numbers(name, "Arrow values of another type")

    def read_key(self, value: Any, name: str) -> Groups:
        groups = read_key(value)
        if groups is None:
            raise TypeError(f"The key {name!r} must be one column of numbers, text or times.")
        return groups


PRODUCER = ArrowProducer()


def exports_only_arrow(kind: type) -> bool:
    if hasattr(kind, "__array__") or hasattr(kind, "__array_interface__"):
        return False
    return hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")


def read_numbers(value: object) -> kernels.Column | None:
    """A column or a table; None unless it holds plain integers and floats."""
    return _as_numbers(arrow.read_chunks(value))


def _as_numbers(chunks: list[arrow.Array]) -> kernels.Column | None:
    if not chunks:
        return kernels.Column([[]])
    if chunks[0].holds_numbers:
        return kernels.Column([[_numbers(a) if a.has_nulls else a for a in chunks]])
    is_table = chunks[0].format == _STRUCT and chunks[0].extension is None
    if not is_table or any(chunk.has_nulls for chunk in chunks):
        return None
    outputs = list(zip(*(chunk.children for chunk in chunks), strict=True))
    if not outputs or not all(output[0].holds_numbers for output in outputs):
        return None
    parts = [[_numbers(a) if a.has_nulls else a for a in output] for output in outputs]
    return kernels.Column(parts, is_table=True)


def read_key(value: object) -> Groups | None:
    """None unless it holds numbers, text, times, or a dictionary of those."""
    return _encode(arrow.read_chunks(value))


def read_dictionary_key(value: object, entries: Groups) -> Groups:
    """A dictionary of any type. `entries` are those of all its chunks, end to end."""
    return _encode_indices(arrow.read_chunks(value), entries)


def _stored_values(array: arrow.Array, dtype: str, n_extra: int = 0) -> Array:
    return array.buffer(1, dtype, array.offset + array.length + n_extra)[array.offset :]


def _with_nulls(array: arrow.Array, values: Array) -> Chunk:
    if not array.has_nulls:
        return Chunk(values)
    bitmap = array.buffer(0, np.uint8, (array.offset + array.length + 7) // 8)
    return Chunk(values, present=bitmap, first_bit=array.offset)


def _numbers(array: arrow.Array) -> Chunk:
    return _with_nulls(array, np.asarray(array))


def _encode(chunks: list[arrow.Array]) -> Groups | None:
    if not chunks or chunks[0].extension is not None:
        return None
    code = chunks[0].format
    if chunks[0].dictionary is not None:
        entries = _encode(_dictionaries_of(chunks))
        return None if entries is None else _encode_indices(chunks, entries)
    if code in (_STRINGS, _LARGE_STRINGS, _STRING_VIEWS):
        codes, index = hash_chunks([_hashable_strings(chunk) for chunk in chunks])
        return coded(codes, [_decode_strings(index).with_missing_label()])
    if code[:3] in _TIME_TYPES:
        stored, meaning = _TIME_TYPES[code[:3]]
        times = [_with_nulls(chunk, _stored_values(chunk, stored)) for chunk in chunks]
        groups, zone = encode_fixed(times, np.dtype(meaning)), code.partition(":")[2]
        if not zone:
            return groups
        return groups.relabelled(groups.labels[0]._replace(zone=zone_named(zone)))
    if not chunks[0].holds_numbers:
        return None
    numbers = [_numbers(chunk) for chunk in chunks]
    return encode_fixed(numbers, numbers[0].values.dtype)


def _hashable_strings(chunk: arrow.Array) -> HashableChunk:
    missing = missing_flags(_with_nulls(chunk, np.broadcast_to(0, chunk.length)))
    if chunk.format == _STRING_VIEWS:
        views = _stored_values(chunk, "V16").view(np.uint32).reshape(-1, 4)
        # The buffers are the nulls, the views, any number of texts, and the sizes of the texts.
        sizes = chunk.buffer(chunk.n_buffers - 1, np.int64, chunk.n_buffers - 3)
        texts = [chunk.buffer(2 + i, np.uint8, size) for i, size in enumerate(sizes)]

        def add_views(index: KeyIndex, start: int, stop: int, codes: Array) -> None:
            index.add_views(views[start:stop], texts, codes)

        return HashableChunk(chunk.length, add_views, missing)

    def add_strings(index: KeyIndex, start: int, stop: int, codes: Array) -> None:
        offsets = _stored_values(chunk, "i4" if chunk.format == _STRINGS else "i8", n_extra=1)
        index.add_strings(offsets[start : stop + 1], chunk.buffer(2, np.uint8, offsets[-1]), codes)

    return HashableChunk(chunk.length, add_strings, missing)


def _decode_strings(index: KeyIndex) -> Labels:
    offsets, text = index.keys()
    data = text.tobytes()
    # What lies under a null need not be text; no row has that label.
    strings = [data[a:b].decode(errors="replace") for a, b in itertools.pairwise(offsets.tolist())]
    return Labels(np.fromiter(strings, object, len(strings)), np.zeros(len(strings), bool))


def _dictionaries_of(chunks: list[arrow.Array]) -> list[arrow.Array]:
    return [chunk.dictionary for chunk in chunks if chunk.dictionary is not None]


def _encode_indices(chunks: list[arrow.Array], entries: Groups) -> Groups:
    ends = np.cumsum([dictionary.length for dictionary in _dictionaries_of(chunks)])
    slots_by_chunk = np.split(entries.slots(), ends[:-1])
    if chunks[0].is_ordered:
        positions = np.full(len(entries), np.nan)
        for slots in slots_by_chunk:
            positions[slots] = np.fmax(positions[slots], np.arange(len(slots)))
        entries = entries.relabelled(entries.labels[0]._replace(positions=positions))
    indices = [_numbers(chunk) for chunk in chunks]
    if all(np.array_equal(slots, np.arange(len(slots))) for slots in slots_by_chunk):
        # The chunks agree on one dictionary, so their indices are the codes.
        return Groups(kernels.Column([indices]), 0, entries.labels)
    codes = [
        numbered(chunk, len(slots) + 1).slots(np.append(slots, -1))
        for slots, chunk in zip(slots_by_chunk, indices, strict=True)
    ]
    return Groups(kernels.Column([codes]), 0, entries.labels)
