"""Arrays that NumPy would turn into something else without a word."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastmetrics._data.adapters.base import Adapter, Numbers
from fastmetrics._data.groups import Groups
from fastmetrics._runtime.errors import InvalidParameterError


@dataclass
class Refused(Adapter):
    error_for: Callable[[str], Exception]

    def read_numbers(self, value: Any, name: str) -> Numbers:
        raise self.error_for(name)

    def read_key(self, value: Any, name: str) -> Groups:
        raise self.error_for(name)


def sparse_data(name: str) -> Exception:
    return InvalidParameterError(
        f"Sparse data was passed for {name}, but dense data is required. "
        "Use '.toarray()' or '.to_dense()' to convert it."
    )


def _not_in_memory(name: str) -> Exception:
    return TypeError(
        f"Here {name} must be in memory, and is not gathered unasked. Call .compute()."
    )


def _several_variables(name: str) -> Exception:
    return InvalidParameterError(
        f"{name} is an xarray Dataset. Take one of its variables, as in dataset['name'], or pass "
        "it as data= and name the variables."
    )


def _not_yet_run(name: str) -> Exception:
    return InvalidParameterError(
        f"{name} is a query, not a column. Pass it as data= and name its columns, as in "
        "fm.evaluate('y', 'p', data=query)."
    )


SPARSE, DASK = Refused(sparse_data), Refused(_not_in_memory)
DATASET, QUERY = Refused(_several_variables), Refused(_not_yet_run)
