"""pyarrow's arrays, tables and record batches."""

import contextlib
import re
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from fastmetrics._data.adapters import arrow
from fastmetrics._data.adapters.base import (
    Adapter,
    Lists,
    Numbers,
    TableAdapter,
    is_worth_copying,
    not_numbers,
    side_by_side,
    to_column,
    too_fine_a_time,
)
from fastmetrics._data.adapters.numpy import (
    encode_array,
    flat_numbers,
    is_beyond_exact_integers,
    read_array,
    read_rows,
)
from fastmetrics._data.groups import Groups
from fastmetrics._data.key_codes import encode_objects
from fastmetrics._data.shapes import check_shape
from fastmetrics._data.time_columns import TimeColumn
from fastmetrics._data.zones import zone_named
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import Array

_EXTENSIONS_OF_NUMBERS = ("arrow.bool8", "arrow.fixed_shape_tensor")
_UNNAMED_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class PyarrowArray(Adapter):
    def read_numbers(self, value: Any, name: str) -> Numbers:
        if (column := arrow.read_numbers(value)) is not None:
            return column
        pyarrow = sys.modules["pyarrow"]
        types, kind = pyarrow.types, value.type
        extension = getattr(kind, "extension_name", None)
        if extension is not None and extension not in _EXTENSIONS_OF_NUMBERS:
            raise not_numbers(name, f"the extension type {extension}")
        if types.is_temporal(kind):
            raise not_numbers(name, kind, is_time=True)
        if types.is_boolean(kind):
            return self.read_numbers(value.cast("uint8"), name)
        if types.is_dictionary(kind):
            decoded = [chunk.dictionary.take(chunk.indices) for chunk in _chunks_of(value)]
            return self.read_numbers(pyarrow.chunked_array(decoded, kind.value_type), name)
        if types.is_struct(kind):
            return side_by_side((self.read_numbers(own, name) for own in value.flatten()), name)
        if types.is_decimal(kind) or types.is_string(kind) or types.is_large_string(kind):
            # Only the way through text gives a decimal's nearest float. Python reads some text
            # that pyarrow cannot, and finds the row that neither can.
            with contextlib.suppress(pyarrow.ArrowInvalid):
                nearest = np.asarray(value.cast("large_string").cast("float64"))
                if not is_beyond_exact_integers(nearest):
                    return nearest
        return read_rows(value.to_pylist(), name)

    def read_key(self, value: Any, name: str) -> Groups:
        if (groups := arrow.read_key(value)) is not None:
            return groups
        pyarrow = sys.modules["pyarrow"]
        if pyarrow.types.is_dictionary(value.type) and len(value):
            return self._read_dictionary(value, name)
        if value.type == pyarrow.time64("ns"):
            try:
                value = value.cast(pyarrow.time64("us"))
            except pyarrow.ArrowInvalid:
                raise too_fine_a_time(name) from None
        if pyarrow.types.is_boolean(value.type):
            missing = np.asarray(value.is_null())
            return encode_array(np.asarray(value.fill_null(False)), missing, name=name)
        if getattr(value.type, "extension_name", "").startswith("pandas."):
            return encode_objects(value.to_pandas().tolist(), name)
        return encode_objects(value.to_pylist(), name)

    def read_times(self, value: Any, name: str) -> TimeColumn | None:
        types, kind = sys.modules["pyarrow"].types, value.type
        if types.is_date32(kind):
            return TimeColumn(to_column(self.read_numbers(value.cast("int32"), name)), "D")
        if not types.is_timestamp(kind):
            return None
        ticks = to_column(self.read_numbers(value.cast("int64"), name))
        return TimeColumn(ticks, kind.unit, zone_named(kind.tz) if kind.tz else None)

    def as_lists(self, value: Any, name: str) -> list[Lists] | None:
        types = sys.modules["pyarrow"].types
        tests = types.is_list, types.is_large_list, types.is_fixed_size_list
        if not len(value) or not any(is_kind(value.type) for is_kind in tests):
            return None
        return [
            Lists(
                flat_numbers(chunk.flatten().to_numpy(zero_copy_only=False), name),
                np.asarray(chunk.value_lengths().fill_null(0)),
            )
            for chunk in _chunks_of(value)
        ]

    def column_names(self, value: Any) -> list[str] | None:
        is_struct = sys.modules["pyarrow"].types.is_struct(value.type)
        return [field.name for field in value.type] if is_struct else None

    def _read_dictionary(self, value: Any, name: str) -> Groups:
        dictionaries = [chunk.dictionary for chunk in _chunks_of(value)]
        entries = sys.modules["pyarrow"].chunked_array(dictionaries, value.type.value_type)
        return arrow.read_dictionary_key(value, self.read_key(entries, name))


class PyarrowTable(TableAdapter):
    def read_numbers(self, value: Any, name: str) -> Numbers:
        table = _without_pandas_index(value)
        check_shape((table.num_rows, table.num_columns), name)
        n_chunks = getattr(table.column(0), "num_chunks", 1)
        is_short = is_worth_copying((table.num_rows, table.num_columns), n_chunks)
        if is_short and (copy := _exact_copy(table)) is not None:
            return read_array(copy, name)
        if (whole := arrow.read_numbers(table)) is not None:
            return whole
        columns = (column_of(table, place) for place in range(table.num_columns))
        return side_by_side((ARRAY.read_numbers(column, name) for column in columns), name)

    def column_names(self, value: Any) -> list[str]:
        names: list[str] = _without_pandas_index(value).schema.names
        return names

    def column(self, value: Any, name: Hashable) -> Any:
        return column_of(value, name)


ARRAY, TABLE = PyarrowArray(), PyarrowTable()


def column_of(table: Any, column: Hashable) -> Any:
    """By its name or place. pyarrow would give an unknown extension type as what stores it."""
    field, values = table.schema.field(column), table.column(column)
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    if not extension or hasattr(field.type, "extension_name"):
        return values
    pyarrow = sys.modules["pyarrow"]
    if extension.startswith("pandas."):
        # Exporting a period makes pandas register its types, which a new copy of the field has.
        pyarrow.array(require("pandas", "frames").array([], "period[D]"))
        field = pyarrow.ipc.read_schema(pyarrow.schema([field]).serialize()).field(0)
    if not hasattr(field.type, "extension_name"):
        raise TypeError(
            f"Column {field.name!r} has the extension type {extension!r}, which pyarrow does not "
            "know. Import the library that defines it, or convert the column."
        )
    return field.type.wrap_array(values)


def _chunks_of(value: Any) -> list[Any]:
    return list(getattr(value, "chunks", [value]))


def _without_pandas_index(table: Any) -> Any:
    while table.num_columns and _UNNAMED_PANDAS_INDEX.fullmatch(table.field(-1).name):
        table = table.select(range(table.num_columns - 1))
    return table


def _exact_copy(table: Any) -> Array | None:
    """The table as one array, if that changes none of its values."""
    schema = table.schema
    if (
        not hasattr(table, "to_tensor")
        or b"ARROW:extension:name" in schema.serialize().to_pybytes()
    ):
        return None
    try:
        copy: Array = table.to_tensor(row_major=False).to_numpy()
    except (TypeError, NotImplementedError):  # it has nulls, or no plain numbers
        return None
    # Mixed types may have been rounded. Listing the types takes longer than looking at the values.
    if copy.dtype == np.float64 and not is_beyond_exact_integers(copy):
        return copy
    types = schema.types
    return copy if types.count(types[0]) == len(types) else None
