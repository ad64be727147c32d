"""Catching files that would pair by position although their rows are in different orders."""

from collections import Counter

import numpy as np

from fastmetrics._data.column_names import spelling
from fastmetrics._runtime.wording import option
from fastmetrics._sources.files.ids import Codes, Ids, encode_ids
from fastmetrics._sources.files.side import Side

_MAX_COMPARED_COLUMNS = 8


def check_same_order(truth: Side, other: Side) -> list[str]:
    """Refuse if a column of both files shows another order. Note ids that differ in other ways."""
    notes = []
    for ours, theirs, codes in _compare(truth, other, _shared_columns(truth, other)):
        if len(codes.ours) != len(codes.theirs) or (codes.ours == codes.theirs).all():
            continue
        row = int((codes.ours != codes.theirs).argmax())
        difference = (
            f"row {row + 1} has {ours.describe(row)} in {ours.file}, "
            f"but {theirs.describe(row)} in {theirs.file}"
        )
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
    return notes[:1]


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


def _shared_columns(truth: Side, other: Side) -> list[str]:
    """Those that both files have, other than the predictions. Likely ids come first."""
    ours, theirs = (side.files.layout(list(side.numbers.values())) for side in (truth, other))
    if ours.whole_column or theirs.whole_column:
        return []  # an array's columns have no names
    our_names, their_names = (Counter(map(spelling, own.columns)) for own in (ours, theirs))
    predictions = set(map(spelling, other.numbers.values()))
    shared = [
        name
        for name in ours.columns
        if our_names[spelling(name)] == their_names[spelling(name)] == 1
        and spelling(name) not in predictions
    ]
    shared.sort(key=lambda name: not spelling(name).endswith("id"))
    return shared[:_MAX_COMPARED_COLUMNS]
