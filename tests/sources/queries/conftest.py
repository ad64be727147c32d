import pytest

from tests.sources.queries.libraries import MAKERS


@pytest.fixture(params=MAKERS)
def as_query(request, tmp_path):
    """From an Arrow table to a query that gives its rows, and to that query's collected frame."""
    return lambda table: MAKERS[request.param](table, tmp_path)


@pytest.fixture
def short_batches(monkeypatch):
    """A few thousand rows then take the route of millions: many batches, which are not held."""
    monkeypatch.setattr("fastmetrics._sources.queries.batches.MAX_BATCH_ROWS", 1 << 10)
    monkeypatch.setattr("fastmetrics._sources.queries.kept.MAX_BYTES_IN_MEMORY", 20_000)
