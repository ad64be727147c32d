"""Labels: the values of one key, one for each group. How they are told apart, and how they sort."""

import datetime
import itertools
import numbers
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from _fastmetrics_native.text_order import rank_texts

from fastmetrics._data.zones import UNSTATED_ZONE, common_zone
from fastmetrics._runtime.typing import Array, Flags, Floats, Integers

_FEW_RUNS = 8


class Labels(NamedTuple):
    values: Array  # anything of the right type where missing; times with a zone are in UTC
    missing: Flags
    zone: datetime.tzinfo | None = None
    # Where each label stands in its type's own order, as ordered categories have one. NaN is last.
    positions: Floats | None = None

    def take(self, places: Array) -> "Labels":
        positions = None if self.positions is None else self.positions[places]
        return Labels(self.values[places], self.missing[places], self.zone, positions)

    def with_missing_label(self) -> "Labels":
        values = np.concatenate([self.values, np.zeros(1, self.values.dtype)])
        positions = None if self.positions is None else np.append(self.positions, np.nan)
        return Labels(values, np.append(self.missing, True), self.zone, positions)

    def in_given_order(self) -> "Labels":
        """The same labels, which sort as they stand and not by value."""
        return self._replace(positions=np.arange(len(self.values), dtype=np.float64))

    def n_bytes(self) -> int:
        if self.values.dtype.kind != "O":
            return self.values.nbytes
        return self.values.nbytes + sum(map(sys.getsizeof, self.values))

    def as_array(self) -> Array:
        """The values, with NaN, NaT or None where missing."""
        if not np.count_nonzero(self.missing):
            return self.values
        has_own_missing_value = self.values.dtype.kind in "fmM"
        values = self.values.astype(self.values.dtype if has_own_missing_value else object)
        values[self.missing] = None
        return values

    def are_all_missing(self) -> bool:
        # The first label usually answers.
        return not len(self.missing) or bool(self.missing[0] and self.missing.all())

    def family(self) -> str | None:
        """What kind of thing the labels are; None if all are missing."""
        if self.are_all_missing():
            return None
        kind = self.values.dtype.kind
        if kind in "mM":
            return "dates" if kind == "M" else "durations"
        first = self.values[self.missing.argmin()]
        if kind != "O" or isinstance(first, numbers.Number):
            return "numbers"
        return "text" if isinstance(first, str) else "other objects"

    def check_comparable(self, other: "Labels") -> None:
        """Refuse two parts of one key whose labels could never be equal, such as 7 and "7"."""
        ours, theirs = self.family(), other.family()
        if ours is None or theirs is None:
            return
        if ours != theirs:
            found = " and ".join(sorted([ours, theirs]))
            raise ValueError(f"One key holds both {found}. Give it one type throughout.")
        zones = (self.zone, other.zone)
        if zones.count(None) == 1 and UNSTATED_ZONE not in zones:
            raise ValueError(
                "One key holds times with a time zone and times without. Give it one type "
                "throughout."
            )

    def ranks(self) -> tuple[Integers, "Labels"]:
        """Each label's place among the distinct labels in order, and those. Missing is last."""
        rows = np.flatnonzero(~self.missing)
        present = self.values[rows]
        rank = _rank_objects if present.dtype.kind == "O" else _rank_values
        places, n_distinct = rank(present)
        positions = None
        if self.positions is not None:
            # The greatest, so that it does not matter which part of a key came first.
            positions = np.full(n_distinct, np.nan)
            np.fmax.at(positions, places, self.positions[rows])
            order = positions.argsort(kind="stable")
            places, positions = order.argsort()[places], positions[order]
        values = np.empty(n_distinct, present.dtype)
        values[places] = present
        distinct = Labels(values, np.zeros(n_distinct, bool), self.zone, positions)
        if len(rows) == len(self.values):
            return places, distinct
        ranks = np.full(len(self.values), n_distinct)
        ranks[rows] = places
        return ranks, distinct.with_missing_label()


def concatenate(parts: Sequence[Labels]) -> Labels:
    """The parts of one key, end to end, in a type that changes none of their labels."""
    if len(parts) == 1:
        return parts[0]
    typed = [part for part in parts if not part.are_all_missing()] or [parts[0]]
    for part in typed[1:]:
        typed[0].check_comparable(part)
    dtype = _common_type([part.values for part in typed])
    values = [
        np.zeros(len(part.values), dtype)
        if part.are_all_missing()
        else part.values.astype(dtype, copy=False)
        for part in parts
    ]
    positions = None
    if any(part.positions is not None for part in parts):
        positions = np.concatenate(
            [np.full(len(p.values), np.nan) if p.positions is None else p.positions for p in parts]
        )
    missing = np.concatenate([part.missing for part in parts])
    return Labels(np.concatenate(values), missing, common_zone(p.zone for p in typed), positions)


def are_plainly_in_order(keys: Sequence[Labels]) -> bool:
    """Whether a quick look shows the rows to be distinct and in order, as integer keys are."""
    if len(keys) != 1:
        return not keys
    values, missing, _, positions = keys[0]
    if values.dtype.kind not in "iuM" or positions is not None or np.count_nonzero(missing):
        return False
    return not np.count_nonzero(values[1:] <= values[:-1])


def rank_rows(keys: Sequence[Labels]) -> tuple[Integers, list[Labels]]:
    """Each row's place among the distinct rows of several keys in order, and those rows."""
    ranks, first = keys[0].ranks()
    distinct = [first]
    for key in keys[1:]:
        own_ranks, own = key.ranks()
        pairs, ranks = np.unique(ranks * len(own.values) + own_ranks, return_inverse=True)
        earlier, later = np.divmod(pairs, max(len(own.values), 1))
        distinct = [*(known.take(earlier) for known in distinct), own.take(later)]
    return ranks, distinct


def match_rows(*tables: Sequence[Labels]) -> tuple[list[Integers], list[Labels]]:
    """`rank_rows` of several tables of the same keys together: the places of each one's rows."""
    ranks, distinct = rank_rows([concatenate(parts) for parts in zip(*tables, strict=True)])
    bounds = itertools.accumulate((len(table[0].values) for table in tables), initial=0)
    return [ranks[start:stop] for start, stop in itertools.pairwise(bounds)], distinct


def _common_type(arrays: list[Array]) -> np.dtype[Any]:
    """One that changes no label, as NumPy's choice would for 2**62 + 1 or the year 9999."""
    found = list(dict.fromkeys(array.dtype for array in arrays))
    promoted = np.result_type(*found)
    if len(found) == 1 or promoted.kind == "O":
        return promoted
    with np.errstate(invalid="ignore"):
        for dtype in dict.fromkeys([promoted, *found]):
            if all(((a.astype(dtype).astype(a.dtype) == a) | (a != a)).all() for a in arrays):
                return dtype
    if promoted.kind in "mM":
        raise ValueError(f"No one unit holds all the times of a key: {', '.join(map(str, found))}.")
    return np.dtype(object)


def _rank_values(values: Array) -> tuple[Integers, int]:
    # The parts of a key are often in order each, and a stable sort then only merges them.
    is_nearly_sorted = np.count_nonzero(values[1:] < values[:-1]) < _FEW_RUNS
    order = values.argsort(kind="stable" if is_nearly_sorted else None)
    ordered, places = values[order], np.zeros(len(values), np.int64)
    places[order[1:]] = (ordered[1:] != ordered[:-1]).cumsum()
    return places, int(places.max(initial=-1)) + 1


def _rank_objects(values: Array) -> tuple[Integers, int]:
    """By Python's own equality and order, which are also several times quicker than NumPy's."""
    items = values.tolist()
    if (ranked := rank_texts(items)) is not None:
        return ranked
    distinct = list(dict.fromkeys(items))
    try:
        distinct.sort()
    except TypeError:  # they have no common order
        distinct.sort(key=lambda item: (type(item).__name__, str(item)))
    place_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(place_of.__getitem__, items), np.int64, len(items)), len(distinct)
