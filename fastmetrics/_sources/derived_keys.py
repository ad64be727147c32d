"""Opening a source whose keys must see all of its rows before they can label any."""

import datetime
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from fastmetrics._data.batch import Batch, Result
from fastmetrics._data.binding import Binding, Bound
from fastmetrics._data.derived_keys import DerivedKey
from fastmetrics._data.periods import DistinctValues, Every, OrderOfDatesNeededError, as_texts
from fastmetrics._data.roles import Role
from fastmetrics._data.text_times import ALL_ORDERS, possible_orders
from fastmetrics._data.zones import check_same_calendar
from fastmetrics._sources.source import Source

Opener: TypeAlias = Callable[[Binding], Source]


@dataclass(frozen=True, eq=False, repr=False)
class FittedKey(DerivedKey):
    """A key that depends on all the numbers of its column, as its deciles do."""

    reads_numbers = True

    def fit(self, source: Source, name: str) -> DerivedKey:
        """The key for these rows, whose truth is the column."""
        raise NotImplementedError


def all_keys(binding: Binding) -> list[Hashable]:
    return [*binding.keys.values(), *binding.cluster_keys.values()]


def open_with_keys(binding: Binding, open_source: Opener, date_format: str | None = None) -> Source:
    """`date_format` is that of the files, for the keys that have none of their own."""
    if not any(isinstance(key, DerivedKey) for key in all_keys(binding)):
        return open_source(binding)

    def prepare(name: str, key: Hashable) -> Hashable:
        if isinstance(key, FittedKey):
            column = [Bound(key.column, f"the key {name!r}")]
            alone = Binding(column, [{Role.POINT: column}], single_output="bins")
            return key.fit(open_source(alone), name)
        if isinstance(key, Every):
            return replace(key, date_format=key.date_format or date_format)
        return key

    return open_with_dates(_with_keys(binding, prepare), open_source)


def open_with_dates(binding: Binding, open_source: Opener) -> Source:
    source = open_source(binding)
    has_dates = any(isinstance(key, Every) for key in all_keys(binding))
    has_whole_keys = source.access.in_memory or source.tiling is not None
    if has_dates and source.access.rereadable and not has_whole_keys:
        return _WithDates(binding, open_source)
    return source


class _WithDates(Source):
    """If a batch leaves day against month open, all rows are read to settle it.

    Batches must also agree on their time zone, which each file of a folder states for itself.
    """

    def __init__(self, binding: Binding, open_source: Opener) -> None:
        self._binding, self._open_source = binding, open_source
        self._source = open_source(_with_keys(binding, _leave_orders_open))
        self.access = self._source.access
        self._zones: dict[str, datetime.tzinfo] = {}  # of each key, in the first batch to have one

    def fold(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        check_and_update = partial(_check_zones_and_update, self._binding, self._zones, update)
        try:
            return self._source.fold(check_and_update, merge)
        except OrderOfDatesNeededError:
            self._source = self._open_source(_with_keys(self._binding, self._find_orders))
        return self._source.fold(check_and_update, merge)

    def notes(self) -> list[str]:
        return self._source.notes()

    def untyped_keys(self) -> Sequence[str]:
        return self._source.untyped_keys()

    def _find_orders(self, name: str, key: Hashable) -> Hashable:
        if not isinstance(key, Every) or key.date_format:
            return key
        texts = self._open_source(replace(self._binding, keys={name: key.column}, cluster_keys={}))
        return replace(key, orders=texts.fold(_orders_in, operator.and_))


def _check_zones_and_update(
    binding: Binding,
    zones: dict[str, datetime.tzinfo],
    update: Callable[[Batch], Result],
    batch: Batch,
) -> Result:
    for keys, groups in ((binding.keys, batch.groups), (binding.cluster_keys, batch.clusters)):
        if groups is None:
            continue
        for name, labels in zip(keys, groups.labels, strict=True):
            if isinstance(keys[name], Every) and labels.zone and not labels.are_all_missing():
                check_same_calendar(name, zones.setdefault(name, labels.zone), labels.zone)
    return update(batch)


def _leave_orders_open(name: str, key: Hashable) -> Hashable:
    return replace(key, orders=None) if isinstance(key, Every) else key


def _orders_in(batch: Batch) -> frozenset[str]:
    assert batch.groups
    if batch.groups.labels[0].family() != "text":
        return ALL_ORDERS
    return possible_orders(as_texts(DistinctValues.of(batch.groups).labels))


def _with_keys(binding: Binding, change: Callable[[str, Hashable], Hashable]) -> Binding:
    def changed(keys: Mapping[str, Hashable]) -> dict[str, Hashable]:
        return {name: change(name, key) for name, key in keys.items()}

    return replace(binding, keys=changed(binding.keys), cluster_keys=changed(binding.cluster_keys))
