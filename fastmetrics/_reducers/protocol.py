"""The one protocol by which anything is computed from a source's rows.

A reducer is a generator. For each pass that it needs, it yields how to turn a batch into a state
and how to merge two states. It is sent the state of all rows, and then either asks for another
pass or returns its result. It never touches the source, so the executor can serve many reducers
from one read.

    def largest_truth() -> Reducer[float]:
        largest = yield from read(largest_in_batch, max)
        return largest
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from fastmetrics._data.batch import Batch, Result

State = TypeVar("State")


class Pass(NamedTuple):
    """Both functions may run on other threads, and with Dask in other processes."""

    update: Callable[[Batch], Any]
    merge: Callable[[Any, Any], Any]  # of earlier and later rows; it may reuse the first


Reducer: TypeAlias = Generator[Pass, Any, Result]


def read(
    update: Callable[[Batch], State], merge: Callable[[State, State], State]
) -> Reducer[State]:
    """The reducer of a single pass, from which all others are built."""
    state: State = yield Pass(update, merge)
    return state


def read_whole(update: Callable[[Batch], State]) -> Reducer[State]:
    """`read` for a source that is in memory, and so has just one batch."""
    return read(update, _never_merged)


def _never_merged(first: State, second: State) -> State:
    raise AssertionError("A source in memory has one batch.")
