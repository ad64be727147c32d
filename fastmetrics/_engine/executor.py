"""Running reducers on a source, so that they share their passes."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from fastmetrics._data.batch import Batch, Result
from fastmetrics._reducers.protocol import Pass, Reducer
from fastmetrics._runtime.backend import kernels
from fastmetrics._sources.source import Source

Other = TypeVar("Other")
_States = dict[int, Any]  # by the place of their reducer


def run(source: Source, reducer: Reducer[Result]) -> Result:
    """The reducer's result, from as many passes over the source as it asks for."""
    state = None
    with kernels.DefaultFloatMode():  # a caller's flush-to-zero mode must not change any result
        while True:
            try:
                update, merge = reducer.send(state)
            except StopIteration as finished:
                result: Result = finished.value
                return result
            state = source.fold(update, merge)


def together(reducers: Iterable[Reducer[Result]]) -> Reducer[list[Result]]:
    """The results of all, from as many passes as the one that needs the most."""
    reducers = list(reducers)
    if len(reducers) == 1:
        return [(yield from reducers[0])]
    return (yield from _share_passes(reducers, _update_all))


def by_tile(reducers: Iterable[Reducer[Result]]) -> Reducer[list[Result]]:
    """As `together`, but each reducer sees only the batches of the tile with its number."""
    return _share_passes(reducers, _update_tile)


def both(first: Reducer[Result], second: Reducer[Other]) -> Reducer[tuple[Result, Other]]:
    """`together` for two reducers whose results differ in type."""
    reducers: list[Reducer[Any]] = [first, second]
    first_result, second_result = yield from together(reducers)
    return first_result, second_result


def applied_to(change: Callable[[Batch], Batch], reducer: Reducer[Result]) -> Reducer[Result]:
    """The reducer, which sees every batch as `change` returns it."""
    state = None
    while True:
        try:
            update, merge = reducer.send(state)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        state = yield Pass(partial(_change_and_update, change, update), merge)


def _share_passes(
    reducers: Iterable[Reducer[Result]], update: Callable[[Mapping[int, Pass], Batch], _States]
) -> Reducer[list[Result]]:
    running = list(reducers)
    results: dict[int, Result] = {}
    states: _States = dict.fromkeys(range(len(running)))
    while True:
        passes = {}
        for place, state in states.items():
            try:
                passes[place] = running[place].send(state)
            except StopIteration as finished:
                results[place] = finished.value
        if not passes:
            return [results[place] for place in range(len(running))]
        states = yield Pass(partial(update, passes), partial(_merge_each, passes))


def _update_all(passes: Mapping[int, Pass], batch: Batch) -> _States:
    return {place: own.update(batch) for place, own in passes.items()}


def _update_tile(passes: Mapping[int, Pass], batch: Batch) -> _States:
    if batch.tile is None or batch.tile not in passes:
        return {}
    return {batch.tile: passes[batch.tile].update(batch)}


def _merge_each(passes: Mapping[int, Pass], earlier: _States, later: _States) -> _States:
    for place, state in later.items():
        earlier[place] = passes[place].merge(earlier[place], state) if place in earlier else state
    return earlier


def _change_and_update(
    change: Callable[[Batch], Batch], update: Callable[[Batch], Result], batch: Batch
) -> Result:
    return update(change(batch))
