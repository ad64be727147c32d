"""Finding columns by name, in frames and in files alike."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence

from fastmetrics._data.parameters import unknown_name


def spelling(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_columns(wanted: Collection[Hashable], found: Sequence[Hashable]) -> dict[Hashable, int]:
    """Each wanted column's place: by its exact name, or else regardless of case and spaces."""
    places: dict[Hashable, int] = {}
    remaining = list(wanted)
    for normalise in (_unchanged, _without_padding, spelling):
        if not remaining:
            break
        places_of = _index(found, normalise)
        for name in remaining:
            matches = places_of.get(normalise(name), [])
            if len(matches) > 1:
                numbers = " and ".join(str(place + 1) for place in matches[:5])
                raise ValueError(
                    f"The column name {name!r} is doubled, in columns {numbers}. Rename one."
                )
            if matches:
                places[name] = matches[0]
        remaining = [name for name in remaining if name not in places]
    if remaining:
        raise unknown_name("column", remaining[0], [column for column in found if column != ""])
    return {name: places[name] for name in wanted}


def _index(
    names: Sequence[Hashable], normalise: Callable[[Hashable], Hashable]
) -> dict[Hashable, list[int]]:
    places_of = defaultdict(list)
    for place, name in enumerate(names):
        places_of[normalise(name)].append(place)
    return places_of


def _unchanged(name: Hashable) -> Hashable:
    return name


def _without_padding(name: Hashable) -> str:
    return str(name).strip()
