"""Keys that differ only in letter case or spaces, and so may be one series that was typed twice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._data.labels import Labels
from fastmetrics._runtime.typing import Array, Integers


class KeyedRows(NamedTuple):
    """The rows of one table."""

    keys: Mapping[str, Labels]  # of each slot
    used: Integers  # the slots that have rows
    slots: Array  # of each row
    moments: Sequence[Array]  # each row's time and cutoff, as far as it has them


def refuse_lookalikes(data: KeyedRows, history: KeyedRows) -> None:
    """Unless two such keys have a row at the same time, which shows that the spelling matters."""
    if not any(_has_lookalikes(data, history, name) for name in data.keys):
        return
    scored, past = _list_keys(data), _list_keys(history)
    first_spellings = {_fold(key): key for key in scored}
    twins = (key for key in (*scored, *past) if first_spellings.get(_fold(key), key) != key)
    if (twin := next(twins, None)) is None:
        return
    # Without times, two series show themselves by each having a history, if there is one.
    if past and _coincide(history, past):
        return
    if (data.moments or not past) and _coincide(data, scored):
        return
    one, other = (", ".join(map(repr, key)) for key in (first_spellings[_fold(twin)], twin))
    raise ValueError(
        f"The keys {one} and {other} in {', '.join(data.keys)} differ only in letter case or "
        "spaces, and may be one series. Spell them alike if they are, or else rename one."
    )


def _has_lookalikes(data: KeyedRows, history: KeyedRows, name: str) -> bool:
    """A quick look at the distinct labels of one key."""
    labels: set[object] = set()
    for key in (data.keys[name], history.keys[name]):
        if key.values.dtype.kind == "O":
            labels.update(key.values.tolist())
    joined = "\0".join([label for label in labels if isinstance(label, str)])
    folded = _fold_text(joined).split("\0")
    return len(set(folded)) < len(folded)


def _fold_text(text: str) -> str:
    return "".join(text.casefold().split())


def _fold(key: tuple[object, ...]) -> tuple[object, ...]:
    return tuple(_fold_text(label) if isinstance(label, str) else label for label in key)


def _list_keys(rows: KeyedRows) -> list[tuple[object, ...]]:
    columns = (key.take(rows.used).as_array().tolist() for key in rows.keys.values())
    return list(zip(*columns, strict=True))


def _coincide(rows: KeyedRows, keys: list[tuple[object, ...]]) -> bool:
    """Whether two spellings of one key have a row at the same moment."""
    numbers: dict[tuple[object, ...], int] = {}
    number_of_slot = np.zeros(rows.used.max() + 1, np.int64)
    number_of_slot[rows.used] = [numbers.setdefault(_fold(key), len(numbers)) for key in keys]
    has_twin = np.bincount(number_of_slot[rows.used])[number_of_slot] > 1
    chosen = np.flatnonzero(has_twin[rows.slots])
    slots, *moments = (values[chosen] for values in (rows.slots, *rows.moments))
    columns = np.array([slots, *moments, number_of_slot[slots]])
    columns = columns[:, np.lexsort(columns)]
    is_same = np.diff(columns) == 0
    return bool((is_same[1:].all(axis=0) & ~is_same[0]).any())
