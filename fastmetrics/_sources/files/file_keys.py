"""Keys that folders such as region=west stand for, and keys whose type differs between files."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np

from fastmetrics._data.column_names import spelling
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.label_types import labels_of
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.files.discovery import Location


def partition_values(location: Location, keys: Sequence[Hashable]) -> dict[Hashable, str | None]:
    """As text, so that 007 stays as it was written."""
    if not keys or not location.partition_folders:
        return {}  # without importing pyarrow.dataset, which imports pandas
    values = _parse_folders(tuple(location.partition_folders))
    return {key: values[spelling(key)] for key in keys if spelling(key) in values}


@functools.lru_cache(maxsize=1024)
def _parse_folders(folders: tuple[str, ...]) -> dict[str, str | None]:
    arrow, dataset = require("pyarrow", "files"), require("pyarrow.dataset", "files")
    names = dict.fromkeys(unquote(folder.partition("=")[0]) for folder in folders)
    partitioning = dataset.HivePartitioning(arrow.schema(dict.fromkeys(names, arrow.string())))
    values = dataset.get_partition_keys(partitioning.parse("/".join(folders) + "/"))
    return {spelling(name): value for name, value in values.items()}


def constant_key(text: str | None, n_rows: int, is_id: bool) -> Groups | ArrayLike:
    if is_id:
        arrow = require("pyarrow", "files")
        return arrow.repeat(arrow.scalar(text, arrow.string()), n_rows)
    return coded(np.broadcast_to(np.int8(0), n_rows), [labels_of(np.array([text], object))])


def as_text(key: Any) -> ArrayLike:
    """Integers and dates as a text file spells them. Other types have no one spelling, and stay."""
    if isinstance(key, np.ndarray):
        return key.astype(str) if key.dtype.kind in "iu" or key.dtype == "M8[D]" else key
    if isinstance(key, Groups):
        return key
    arrow = require("pyarrow", "files")
    value_type = key.type.value_type if arrow.types.is_dictionary(key.type) else key.type
    if arrow.types.is_integer(value_type) or arrow.types.is_date(value_type):
        return key.cast(value_type).cast(arrow.string())
    return key
