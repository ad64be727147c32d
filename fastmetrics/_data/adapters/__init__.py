"""One adapter for each library. No library is imported: only the caller's own is looked at."""

import sys
from functools import lru_cache
from typing import Any

from fastmetrics._data.adapters import arrow, numpy, pandas, polars, pyarrow, refused, torch, xarray
from fastmetrics._data.adapters.base import Adapter
from fastmetrics._data.adapters.narwhals import NarwhalsFrame, NarwhalsSeries


def adapter_for(value: Any) -> Adapter:
    kind: type = type(value)
    return _adapter_for_type(kind)


# By module and class. The first that matches is used.
_ADAPTERS: list[tuple[str, str, Adapter]] = [
    ("numpy", "ndarray", numpy.ARRAY),
    ("torch", "Tensor", torch.TENSOR),
    ("pandas", "DataFrame", pandas.FRAME),
    ("pandas", "Series", pandas.SERIES),
    ("pandas", "Index", pandas.COLUMN),
    ("pandas.api.extensions", "ExtensionArray", pandas.COLUMN),
    ("polars", "DataFrame", polars.FRAME),
    ("polars", "Series", polars.SERIES),
    ("pyarrow", "Table", pyarrow.TABLE),
    ("pyarrow", "RecordBatch", pyarrow.TABLE),
    ("pyarrow", "Array", pyarrow.ARRAY),
    ("pyarrow", "ChunkedArray", pyarrow.ARRAY),
    ("xarray", "DataArray", xarray.ARRAY),
    ("xarray", "Variable", xarray.ARRAY),
    ("xarray", "Dataset", refused.DATASET),
    ("narwhals", "DataFrame", NarwhalsFrame(adapter_for)),
    ("narwhals", "Series", NarwhalsSeries(adapter_for)),
    ("polars", "LazyFrame", refused.QUERY),
    ("narwhals", "LazyFrame", refused.QUERY),
    ("pyarrow.dataset", "Dataset", refused.QUERY),
    ("pyarrow.dataset", "Scanner", refused.QUERY),
    ("scipy.sparse", "sparray", refused.SPARSE),
    ("scipy.sparse", "spmatrix", refused.SPARSE),
]


@lru_cache(maxsize=256)
def _adapter_for_type(kind: type) -> Adapter:
    for module, name, adapter in _ADAPTERS:
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            return adapter
    if kind.__module__.startswith("dask."):
        return refused.DASK
    if arrow.exports_only_arrow(kind):
        return arrow.PRODUCER
    return numpy.ARRAY
