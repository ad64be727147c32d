"""Catching files that would pair by position although their rows are in different orders."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fastmetrics._data.column_names import spelling
from fastmetrics._runtime.wording import option
from fastmetrics._sources.files.ids import Codes, Ids, encode_ids
from fastmetrics._sources.files.side import Side

_MAX_COMPARED_COLUMNS = 8
_MAX_UNSHARED_COLUMNS = 4  # of each file; each is compared with each
_N_SAMPLED_IDS = 1000


def check_same_order(truth: Side, other: Side) -> list[str]:
    """Refuse if a column of both files shows another order. Note ids that differ in other ways."""
    layouts = [side.files.layout(list(side.numbers.values())) for side in (truth, other)]
    if any(layout.whole_column for layout in layouts):
        return []  # an array's columns have no names
    our_names, their_names = (layout.columns for layout in layouts)
    notes = []
    for ours, theirs, codes in _compare(truth, other, _shared(our_names, their_names, other)):
        if len(codes.ours) != len(codes.theirs) or (codes.ours == codes.theirs).all():
            continue
        difference = _first_difference(ours, theirs, codes)
        our_counts, their_counts = codes.counts()
        are_ids = max(our_counts.max(), their_counts.max()) == 1
        if (our_counts == their_counts).all() or (are_ids and _are_mostly_reordered(codes)):
            (name,) = ours.columns
            raise ValueError(
                f"The files hold their rows in different orders: {difference}. Pair them with "
                f"{option('on', name)}, or remove that column from one file to pair by position."
            )
        if are_ids:
            notes.append(f"Rows are paired by position, although {difference}.")
    our_own, their_own = (
        _unshared(our_names, their_names, truth),
        _unshared(their_names, our_names, other),
    )
    if our_own and their_own and (their_ids := _possible_ids(other, their_own)):
        for ours, theirs in itertools.product(_possible_ids(truth, our_own), their_ids):
            _check_ids_named_differently(ours, theirs)
    return notes[:1]


def _check_ids_named_differently(ours: Ids, theirs: Ids) -> None:
    (our_name,), (their_name,) = ours.columns, theirs.columns
    try:
        codes = encode_ids(ours, Ids(theirs.file, {our_name: theirs.columns[their_name]}))
    except (TypeError, ValueError):
        return
    if not codes.n_unmatched() and (codes.ours != codes.theirs).any():
        difference = _first_difference(ours, theirs, codes)
        name = our_name or their_name  # pandas leaves its index unnamed
        raise ValueError(
            f"The files hold their rows in different orders: {difference}. "
            f"Name both columns {name!r} and pair them with {option('on', name)}, or remove one of "
            "them to pair by position."
        )


def _first_difference(ours: Ids, theirs: Ids, codes: Codes) -> str:
    row = int((codes.ours != codes.theirs).argmax())
    return (
        f"row {row + 1} has {ours.describe(row)} in {ours.file}, "
        f"but {theirs.describe(row)} in {theirs.file}"
    )


def _possible_ids(side: Side, names: list[str]) -> list[Ids]:
    """Those of the columns whose first values all differ."""
    try:
        ids = side.load_ids(names).ids
        starts = [Ids(ids.file, {name: ids.columns[name][:_N_SAMPLED_IDS]}) for name in names]
        return [
            ids.only(name)
            for name, start in zip(names, starts, strict=True)
            if not encode_ids(start, start).n_unmatched()
        ]
    except (TypeError, ValueError):
        if len(names) == 1:
            return []
        return [found for name in names for found in _possible_ids(side, [name])]


def _are_mostly_reordered(codes: Codes) -> bool:
    """Whether most ids are in both files, and those are not in one order."""
    partners = codes.partners()
    partners = partners[partners >= 0]
    return 2 * len(partners) > len(codes.ours) and bool((np.diff(partners) < 0).any())


def _compare(truth: Side, other: Side, names: list[str]) -> list[tuple[Ids, Ids, Codes]]:
    """Each of these columns that could hold ids, from both files."""
    if not names:
        return []
    try:
        ours, theirs = truth.load_ids(names).ids, other.load_ids(names).ids
        pairs = [(ours.only(name), theirs.only(name)) for name in names]
        return [(left, right, encode_ids(left, right)) for left, right in pairs]
    except (TypeError, ValueError):
        # Some column holds lists, say. If the whole file is at fault, scoring it will say so.
        if len(names) == 1:
            return []
        return [found for name in names for found in _compare(truth, other, [name])]


def _shared(ours: Sequence[str], theirs: Sequence[str], other: Side) -> list[str]:
    """The columns that both files have, other than the predictions."""
    our_names, their_names = Counter(map(spelling, ours)), Counter(map(spelling, theirs))
    predictions = set(map(spelling, other.numbers.values()))
    shared = [
        name
        for name in ours
        if our_names[spelling(name)] == their_names[spelling(name)] == 1
        and spelling(name) not in predictions
    ]
    return sorted(shared, key=_is_unlike_an_id)[:_MAX_COMPARED_COLUMNS]


def _unshared(own: Sequence[str], others: Sequence[str], side: Side) -> list[str]:
    """The columns that only this file has, other than those that are scored."""
    excluded = set(map(spelling, [*others, *side.numbers.values()]))
    names = [name for name in own if spelling(name) not in excluded]
    return sorted(names, key=_is_unlike_an_id)[:_MAX_UNSHARED_COLUMNS]


def _is_unlike_an_id(name: str) -> bool:
    return not spelling(name).endswith("id")
