"""Pairing an argument's rows and columns with the truth's, by the labels that they carry."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from fastmetrics._data import indexes
from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.column_names import spelling


def align(value: Any, truth: Any, name: str, *, strict: bool) -> Any:
    """`value` with named dimensions and coordinates in the truth's order.

    With `strict`, coordinates that differ are refused; otherwise they pair by position.
    """
    return adapter_for(value).aligned(value, truth, name, strict)


def check_row_order(
    values: Iterable[tuple[str, Any]], weights_and_keys: Iterable[tuple[str, Any]] = ()
) -> None:
    """Refuse labels that show rows or columns to be out of order. Each value comes with its name.

    Either way of pairing such rows could be the one that was meant. `values` are the truth and
    then the predictions. A default index on a prediction labels nothing, since a model's output
    gets one by being wrapped; on a weight or key, it comes from the frame before its shuffle.
    """
    values = list(values)
    _check_column_order(values)
    indexes_by_name = []
    for place, (name, value) in enumerate(values):
        index = adapter_for(value).row_labels(value)
        if index is not None and (place == 0 or not indexes.is_default(index)):
            indexes_by_name.append((name, index))
    for name, value in weights_and_keys:
        if (index := adapter_for(value).row_labels(value)) is not None:
            indexes_by_name.append((name, index))
    for name, index in indexes_by_name[1:]:
        reference_name, reference = indexes_by_name[0]
        if indexes.are_permuted(reference, index):
            raise ValueError(
                f"The index of {name} holds the same labels as that of {reference_name}, in "
                "another order. Use .reindex to pair the rows by label, or .to_numpy() to pair "
                "them by position."
            )


def _check_column_order(values: Sequence[tuple[str, Any]]) -> None:
    """Frames whose names differ pair by position, so shared names must keep their order."""
    if len(values) < 2:
        return
    (truth_name, truth), *predictions = values
    if (wanted := adapter_for(truth).column_names(truth)) is None:
        return
    expected = list(map(spelling, wanted))
    for name, value in predictions:
        names = adapter_for(value).column_names(value)
        if names is None or len(names) != len(wanted):
            continue
        found = list(map(spelling, names))
        if sorted(found) == sorted(expected):
            continue
        # Shifted names are no fault: yesterday's columns may be the forecast of today's.
        places = {own: place for place, own in enumerate(expected)}
        shared = [
            (places[own], column) for own, column in zip(found, names, strict=True) if own in places
        ]
        for (place, column), (next_place, next_column) in itertools.pairwise(shared):
            if place > next_place:
                raise ValueError(
                    f"The column {column!r} comes before {next_column!r} in {name}, but after it "
                    f"in {truth_name}, and their other names differ. Give them the same names to "
                    "pair them by name, or use .to_numpy() to pair them by position."
                )


def order_of_labelled(
    value: Any, wanted: Sequence[Hashable] | None, owner: str
) -> list[int] | None:
    """`order_by_name` for the entries of one column, if an index labels them."""
    index = adapter_for(value).row_labels(value)
    if index is None or indexes.is_default(index):
        return None
    return order_by_name(list(index), wanted, owner)


def order_by_name(
    names: Sequence[Hashable] | None, wanted: Sequence[Hashable] | None, owner: str
) -> list[int] | None:
    """The place of each wanted name, if `names` holds the same ones in another order."""
    if names is None or wanted is None or len(names) != len(wanted) or list(names) == list(wanted):
        return None
    # As text, because Arrow and polars call pandas' column 0 "0".
    found, expected = list(map(str, names)), list(map(str, wanted))
    if sorted(found) != sorted(expected):
        found, expected = list(map(spelling, found)), list(map(spelling, expected))
    if found == expected or sorted(found) != sorted(expected):
        return None
    place_of = {name: place for place, name in enumerate(found)}
    if len(place_of) < len(found):
        raise ValueError(
            f"The columns of {owner} cannot be paired by name: they are in another order, and a "
            "name repeats. Rename them."
        )
    return [place_of[name] for name in expected]
