"""Labels: the values of one key, one for each group, and how they sort."""

import datetime
import sys
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Array, Integers


class Labels(NamedTuple):
    values: Array  # anything of the right type where missing
    missing: Array

    def take(self, places: Array) -> "Labels":
        return Labels(self.values[places], self.missing[places])

    def with_missing_slot(self) -> "Labels":
        filler = np.zeros(1, self.values.dtype)
        return Labels(np.concatenate([self.values, filler]), np.append(self.missing, True))

    def n_bytes(self) -> int:
        objects = self.values if self.values.dtype.kind == "O" else ()
        return self.values.nbytes + sum(map(sys.getsizeof, objects))

    def as_array(self) -> Array:
        """With NaN, NaT or None where missing."""
        if not self.missing.any():
            return self.values
        values = self.values.astype(
            self.values.dtype if self.values.dtype.kind in "fmM" else object
        )
        values[self.missing] = None
        return values

    def check_comparable(self, other: "Labels") -> None:
        """Refuse two halves of one key whose labels could never be equal, such as 7 and "7"."""
        if len(kinds := {self.family(), other.family()} - {""}) > 1:
            found = " and ".join(sorted(kinds))
            raise ValueError(f"One key holds both {found}. Give it one type throughout.")

    def family(self) -> str:
        families = {"M": "dates", "m": "durations", "O": "text"}
        if not len(self.missing) or self.missing[first := self.missing.argmin()]:
            return ""
        if isinstance(self.values[first], int | float):  # objects, where no dtype holds them all
            return "numbers"
        return families.get(self.values.dtype.kind, "numbers")

    def ranks(self) -> tuple[Integers, int]:
        """Each label's place among the distinct ones in order, with missing last; their number."""
        present = self.values[~self.missing]
        order = _order_of_objects(present) if present.dtype.kind == "O" else present.argsort()
        ordered, places = present[order], np.zeros(len(present), np.int64)
        places[order[1:]] = (ordered[1:] != ordered[:-1]).cumsum()
        n_distinct = int(places.max(initial=-1)) + 1
        ranks = np.full(len(self.values), n_distinct)
        ranks[~self.missing] = places
        return ranks, n_distinct + bool(self.missing.any())


def labels_of(values: Array) -> Labels:
    """Gives equal keys one representation, whichever library they came from."""
    kind = values.dtype.kind
    if kind in "OUST":
        texts = np.char.decode(values, "utf8", "backslashreplace") if kind == "S" else values
        return _labels_of_objects(texts.tolist())
    if kind in "iu":
        fits = values.dtype != np.uint64 or values.max(initial=0) < 2**63
        values = values.astype(np.int64 if fits else object)
    return Labels(values, values != values)


def concatenate(parts: Sequence[Labels]) -> Labels:
    typed = [part.values for part in parts if not part.missing.all()] or [parts[0].values]
    for part in parts[1:]:
        parts[0].check_comparable(part)
    dtype = _common_type(typed)
    values = [np.zeros(len(p.values), dtype) if p.missing.all() else p.values for p in parts]
    values = [part.astype(dtype, copy=False) for part in values]
    return Labels(np.concatenate(values), np.concatenate([part.missing for part in parts]))


def _common_type(arrays: list[Array]) -> np.dtype[Any]:
    """One that changes no label, as NumPy's choice would for 2**62 + 1 or the year 9999."""
    dtypes = list(dict.fromkeys([np.result_type(*arrays), *(array.dtype for array in arrays)]))
    if len(dtypes) == 1 or dtypes[0].kind == "O":
        return dtypes[0]
    with np.errstate(invalid="ignore"):
        for dtype in dtypes:
            if all(((a.astype(dtype).astype(a.dtype) == a) | (a != a)).all() for a in arrays):
                return dtype
    if dtypes[0].kind in "mM":
        raise ValueError(
            f"No one unit holds all the times of a key: {', '.join(map(str, dtypes))}."
        )
    return np.dtype(object)


def rank_rows(keys: Sequence[Labels]) -> tuple[Integers, list[Labels]]:
    """Each row's place among the distinct rows of several keys in order, and those rows."""
    ranks, n_distinct = keys[0].ranks()
    for key in keys[1:]:
        own, n_own = key.ranks()
        distinct, ranks = np.unique(ranks * n_own + own, return_inverse=True)
        n_distinct = len(distinct)
    examples = np.empty(n_distinct, np.int64)
    examples[ranks] = np.arange(len(ranks))
    return ranks, [key.take(examples) for key in keys]


def match_rows(*tables: Sequence[Labels]) -> tuple[list[Integers], list[Labels]]:
    """`rank_rows` of several tables of the same keys together: the places of each one's rows."""
    ranks, distinct = rank_rows([concatenate(parts) for parts in zip(*tables, strict=True)])
    ends = np.cumsum([len(table[0].values) for table in tables])
    return np.split(ranks, ends[:-1]), distinct


def _order_of_objects(values: Array) -> Integers:
    items = values.tolist()
    try:
        order = sorted(range(len(items)), key=items.__getitem__)  # several times quicker than NumPy
    except TypeError:
        order = sorted(range(len(items)), key=lambda i: (type(items[i]).__name__, str(items[i])))
    return np.array(order, np.int64)


def _labels_of_objects(items: list[Any]) -> Labels:
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)
    missing = np.array([i is None or i is pandas_na or i != i for i in items], bool)
    values = np.fromiter(items, object, len(items))
    present = _as_native(values[~missing])
    values = np.zeros(len(items), present.dtype)
    values[~missing] = present
    return Labels(values, missing)


def _as_native(values: Array) -> Array:
    types = set(map(type, values))

    def all_are(*bases: type) -> bool:
        return bool(types) and all(issubclass(found, bases) for found in types)

    if all_are(bool, np.bool_):
        return values.astype(bool)
    if all_are(datetime.timedelta, np.timedelta64):
        return np.array(values.tolist(), "timedelta64")
    if all_are(Integral):
        return values.astype(np.int64) if max(map(abs, values)) < 2**63 else values
    if all_are(float, np.floating, int, np.integer) and all(float(v) == v for v in values):
        return values.astype(np.float64)
    if all_are(datetime.date, np.datetime64):
        return np.array([_without_zone(value) for value in values], "datetime64")
    return values


def _without_zone(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None):
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment
