"""Each library's query over the rows of an Arrow table, with what collecting it gives."""

import uuid

import narwhals as nw
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from tests.data.libraries import need


def streaming_polars():
    return need("polars", "1.34")


def saved(table, folder):
    path = folder / f"{uuid.uuid4().hex}.parquet"
    pq.write_table(table, path, row_group_size=700)
    return path


def lazy_frame(table, folder):
    query = streaming_polars().scan_parquet(saved(table, folder))
    return query, query.collect()


def relation(table, folder):
    query = pytest.importorskip("duckdb").read_parquet(str(saved(table, folder)))
    return query, query.to_arrow_table()


def dataset(table, folder):
    half = len(table) // 2
    query = ds.dataset([saved(table[:half], folder), saved(table[half:], folder)])
    return query, query.to_table()


def filtered_dataset(table, folder):
    query = dataset(table, folder)[0].filter(ds.scalar(True))
    return query, query.to_table()


def scanner(table, folder):
    query = dataset(table, folder)[0].scanner(batch_size=333)
    return query, query.to_table()


def narwhals_frame(table, folder):
    query, frame = lazy_frame(table, folder)
    return nw.from_native(query), frame


MAKERS = {
    maker.__name__: maker
    for maker in (lazy_frame, relation, dataset, filtered_dataset, scanner, narwhals_frame)
}
