"""Running reducers on a source, so that they share their passes."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from fastmetrics._data.batch import Batch, Result
from fastmetrics._reducers.protocol import Pass, Reducer
from fastmetrics._runtime.backend import kernels
from fastmetrics._sources.source import Source

Other = TypeVar("Other")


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
    running = dict(enumerate(reducers))
    results: list[Any] = [None] * len(running)
    states = dict.fromkeys(running)
    while True:
        passes = {}
        for place, state in states.items():
            try:
                passes[place] = running[place].send(state)
            except StopIteration as finished:
                results[place] = finished.value
        if not passes:
            return results
        wanted = list(passes.values())
        found = yield Pass(partial(_update_all, wanted), partial(_merge_all, wanted))
        states = dict(zip(passes, found, strict=True))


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


def _update_all(passes: Sequence[Pass], batch: Batch) -> list[Any]:
    return [own.update(batch) for own in passes]


def _merge_all(passes: Sequence[Pass], earlier: list[Any], later: list[Any]) -> list[Any]:
    return [own.merge(a, b) for own, a, b in zip(passes, earlier, later, strict=True)]


def _change_and_update(
    change: Callable[[Batch], Batch], update: Callable[[Batch], Result], batch: Batch
) -> Result:
    return update(change(batch))
