"""Whether the rows of a query are scored as they come, or kept first."""

from collections.abc import Callable, Hashable, Sized

from fastmetrics._data.batch import Batch, Result
from fastmetrics._data.binding import Binding
from fastmetrics._data.grid_binding import read_batch
from fastmetrics._data.periods import Every
from fastmetrics._data.shapes import empty_query
from fastmetrics._sources.derived_keys import FittedKey, all_keys, open_with_dates, open_with_keys
from fastmetrics._sources.frames import read_frame
from fastmetrics._sources.opening import open_data, wanted_columns
from fastmetrics._sources.queries.batches import collect, find_places
from fastmetrics._sources.queries.kept import SpillFile, keep_rows
from fastmetrics._sources.queries.libraries import Query
from fastmetrics._sources.queries.stream import QueryStream, StableScan
from fastmetrics._sources.slabs import keeps_first_axis
from fastmetrics._sources.source import Source, TableSource


def open_query(query: Query, binding: Binding, one_pass: bool) -> Source:
    """Some keys and axes take a pass of their own, even if the job itself needs only one."""
    has_fitted_keys = any(isinstance(key, FittedKey) for key in all_keys(binding))
    takes_own_pass = has_fitted_keys or keeps_first_axis(binding) or _has_text_dates(query, binding)
    wanted = wanted_columns(binding)
    rows: object
    if takes_own_pass or not one_pass:
        rows = keep_rows(query, wanted)
    elif (rows := query.as_frame(find_places(query, wanted))) is None:
        rows = query
    check_has_rows(rows)
    return open_with_keys(binding, lambda own: open_data(own, rows))


def check_has_rows(rows: object) -> None:
    """Only a table in memory can be known to be empty before it is read."""
    if isinstance(rows, Sized) and not len(rows):
        raise empty_query()


def fold_query(
    query: Query,
    binding: Binding,
    update: Callable[[Batch], Result],
    merge: Callable[[Result, Result], Result],
) -> Result:
    """For rows that will join others, so no key is fitted to them, and there may be none."""
    wanted = wanted_columns(binding)
    if keeps_first_axis(binding):  # each row has a state of its own, which is larger than the row
        rows = collect(query, wanted)
    elif _has_text_dates(query, binding):
        kept = keep_rows(query, wanted)
        if isinstance(kept, SpillFile | StableScan):
            return open_with_dates(binding, lambda own: open_data(own, kept)).fold(update, merge)
        rows = kept
    else:
        return TableSource(QueryStream(query, wanted), binding).fold(update, merge)
    columns = read_frame(rows, wanted)
    assert columns is not None
    return update(read_batch(binding, columns, is_whole=True))


def _has_text_dates(query: Query, binding: Binding) -> bool:
    """Whether a later row may be needed to tell an earlier one's day from its month."""

    def is_text_date(key: Hashable) -> bool:
        if not isinstance(key, Every) or key.date_format:
            return False
        (place,) = find_places(query, [key.column])
        return not query.holds_times(place)

    return any(map(is_text_date, all_keys(binding)))
