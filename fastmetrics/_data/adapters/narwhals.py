"""narwhals' wrappers, which are read as the objects that they wrap."""

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from fastmetrics._data.adapters.base import Adapter, Numbers, TableAdapter
from fastmetrics._data.groups import Groups


@dataclass
class NarwhalsSeries(Adapter):
    adapter_for: Callable[[Any], Adapter]

    def read_numbers(self, value: Any, name: str) -> Numbers:
        native = value.to_native()
        return self.adapter_for(native).read_numbers(native, name)

    def read_key(self, value: Any, name: str) -> Groups:
        native = value.to_native()
        return self.adapter_for(native).read_key(native, name)

    def own_name(self, value: Any) -> Hashable | None:
        return value.name or None

    def column_names(self, value: Any) -> Sequence[Hashable] | None:
        native = value.to_native()
        return self.adapter_for(native).column_names(native)

    def row_labels(self, value: Any) -> Any:
        return sys.modules["narwhals"].maybe_get_index(value)


class NarwhalsFrame(TableAdapter, NarwhalsSeries):
    def column_names(self, value: Any) -> list[Hashable]:
        return list(value.columns)

    def column(self, value: Any, name: Hashable) -> Any:
        return value.get_column(name)
