"""The table that results come in."""

import datetime
import html
import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.labels import Labels
from fastmetrics._data.parameters import unknown_name
from fastmetrics._data.zones import UNSTATED_ZONE, zone_name
from fastmetrics._engine.definition import Direction
from fastmetrics._present.frozen import FrozenDict
from fastmetrics._present.text import (
    align,
    count,
    format_label,
    format_value,
    format_zoned_time,
    json_list,
    printable,
)
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import Array, ArrayLike

SHOWN_ROWS = 30


class Table(FrozenDict[Array]):
    """A read-only dict from column names to ndarrays of equal length.

    Args:
        columns: A mapping from names to the values of each column.
        n_keys: How many of the first columns are labels, which print in full. Scores print to five
            digits.
        zones: The time zone of each column of times that has one. The column holds them in UTC.
        formats: For any column, a function that turns one of its values into printed text.

    >>> table = fm.evaluate([1, 2, 3, 4], [2, 2, 2, 8], by=list("aabb"), metrics="mae").groups
    >>> table
    group  n  mae
    a      2  0.5
    b      2  2.5
    >>> table["mae"]
    array([0.5, 2.5])
    """

    def __init__(
        self,
        columns: Mapping[str, ArrayLike],
        n_keys: int = 1,
        *,
        zones: Mapping[str, datetime.tzinfo] | None = None,
        formats: Mapping[str, Callable[[Any], str]] | None = None,
    ) -> None:
        # pandas 2 copies a mapping by calling its class on pairs.
        super().__init__((name, np.asarray(values)) for name, values in dict(columns).items())
        self.n_keys = n_keys
        self.zones = {name: zone for name, zone in (zones or {}).items() if name in self}
        self._formats = dict(formats or {})
        self.directions: Mapping[str, Direction] = {}  # which way its columns of scores point

    def __missing__(self, name: str) -> Array:
        raise unknown_name("column", name, self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.to_dict() == other.to_dict()

    def __ne__(self, other: object) -> bool:
        return not self == other

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(next(iter(self.values())))

    def to_dict(self) -> dict[str, list[Any]]:
        """A dict of lists that is strict JSON. Dates are ISO text, and NaN and infinity are None.

        A missing label is None too.
        """
        lists = {name: json_list(values) for name, values in self.items()}
        for name, zone in self.zones.items():
            lists[name] = [None if np.isnat(t) else format_zoned_time(t, zone) for t in self[name]]
        return lists

    def to_pandas(self) -> Any:
        """The table as a pandas DataFrame."""
        frame = require("pandas", "frames").DataFrame(dict(self))
        for name, zone in self.zones.items():
            frame[name] = frame[name].dt.tz_localize("UTC").dt.tz_convert(zone)
        return frame

    def to_polars(self) -> Any:
        """The table as a polars DataFrame."""
        polars = require("polars", "frames")
        columns = {n: polars.Series(n, _for_polars(v), strict=False) for n, v in self.items()}
        for name, zone in self.zones.items():
            in_utc = columns[name].dt.replace_time_zone("UTC")
            columns[name] = in_utc.dt.convert_time_zone(_polars_zone(zone))
        return polars.DataFrame(list(columns.values()))

    def take(self, rows: Array, names: Iterable[str] | None = None) -> "Table":
        """Some rows, by their numbers or by flags, of some or all of the columns."""
        columns = {name: self[name][rows] for name in names or self}
        n_keys = sum(name in columns for name in itertools.islice(self, self.n_keys))
        return Table(columns, n_keys, zones=self.zones, formats=self._formats)

    def formatter(self, name: str) -> Callable[[Any], str]:
        """How a value of this column is printed."""
        if name in self._formats:
            return self._formats[name]
        if name in self.zones:
            return partial(format_zoned_time, zone=self.zones[name])
        return format_label if name in itertools.islice(self, self.n_keys) else format_value

    def cells(self, max_rows: int | None = SHOWN_ROWS) -> list[list[str]]:
        """The header and rows as text. The middle of a longer table is one row of dots."""
        rows, is_cut = np.arange(self.n_rows), max_rows is not None and self.n_rows > max_rows
        if max_rows is not None and is_cut:
            rows = np.delete(rows, np.s_[max_rows // 2 : -(max_rows // 2)])
        columns = [
            [printable(name), *map(self.formatter(name), values[rows])]
            for name, values in self.items()
        ]
        cells = [list(row) for row in zip(*columns, strict=True)]
        if is_cut:
            cells.insert(1 + len(rows) // 2, ["..."] * len(self))
        return cells

    def to_text(self, max_rows: int | None = SHOWN_ROWS) -> str:
        """The text that printing shows.

        Args:
            max_rows: The most rows to show, or None for all of them.
        """
        text = align(self.cells(max_rows), [i < self.n_keys for i in range(len(self))])
        is_cut = max_rows is not None and self.n_rows > max_rows
        return f"{text}\n({count(self.n_rows, 'row')})" if is_cut else text

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for i, row in enumerate(self.cells())
            for tag in ["td" if i else "th"]
        ]
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def _for_polars(values: Array) -> Any:
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        is_date = values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] in "YMWD"
        return values.astype("M8[D]" if is_date else f"{values.dtype.kind}8[ms]")
    return json_list(values) if values.dtype.kind == "O" else values


def _polars_zone(zone: datetime.tzinfo) -> str:
    """polars has offsets only in whole hours, as zones of their own. Others are given in UTC."""
    name = zone_name(zone)
    if not name.startswith(("+", "-")):
        return name
    hours, _, minutes = name.partition(":")
    return f"Etc/GMT{-int(hours):+d}" if minutes == "00" else "UTC"


def keyed_table(
    keys: Mapping[str, Labels | Array], columns: Mapping[str, ArrayLike], n_labels: int = 0
) -> Table:
    """Keys and then columns, of which the first `n_labels` are labels too.

    A key that has the name of another column, such as "n", gains the suffix "_key".
    """
    arrays, zones = {}, {}
    for given, key in keys.items():
        name = given
        while name in columns or name in arrays or (name != given and name in keys):
            name += "_key"
        arrays[name] = key.as_array() if isinstance(key, Labels) else key
        if isinstance(key, Labels) and key.zone is not None and key.zone is not UNSTATED_ZONE:
            zones[name] = key.zone
    return Table({**arrays, **columns}, len(keys) + n_labels, zones=zones)
