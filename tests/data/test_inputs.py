"""Every kind of input gives the plain array's answer, or an error that names the cause."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fastmetrics as fm
from tests.data.libraries import tensor
from tests.metric_table import METRICS, every_metric

pytestmark = pytest.mark.kernel


def unaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    array[:] = values
    return array


def read_only(values):
    return np.frombuffer(values.tobytes())


def in_chunks(values):
    return pa.chunked_array([values[:5], values[5:5], pa.array(values)[5:1500], values[1500:]])


DTYPES = [
    "i1",
    "i2",
    "i4",
    "i8",
    "u1",
    "u2",
    "u4",
    "u8",
    "f2",
    "f4",
    "g",
    ">f8",
    ">f2",
    ">i4",
    ">g",
]
COLUMNS = {
    **{dtype: lambda values, dtype=dtype: values.astype(dtype) for dtype in DTYPES},
    "strided": lambda values: np.repeat(values, 3)[::3],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "unaligned": unaligned,
    "read_only": read_only,
    "masked": lambda values: np.ma.array(values, mask=values < 0),
    "list": lambda values: values.tolist(),
    "tuple": tuple,
    "objects": lambda values: values.astype(object),
    "decimals": lambda values: [Decimal(value) for value in values],
    "strings": lambda values: [str(value) for value in values],
    "pandas": lambda values: pd.Series(values, index=np.arange(len(values))[::-1]),
    "pandas_index": pd.Index,
    "pandas_nullable": lambda values: pd.Series(values).astype("Int64"),
    "pandas_array": lambda values: pd.array(values, "Float32"),
    "pandas_arrow": lambda values: pd.Series(values, dtype="double[pyarrow]"),
    "pandas_category": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "polars_chunks": lambda values: pl.from_arrow(in_chunks(values), rechunk=False),
    "polars_decimal": lambda values: pl.Series(values).cast(pl.Decimal(9, 2)),
    "arrow": pa.array,
    "arrow_chunks": in_chunks,
    "arrow_dictionary": lambda values: pa.array(values).dictionary_encode(),
    "torch": lambda values: tensor(values, requires_grad=True),
    "torch_bfloat16": lambda values: tensor(values).bfloat16(),
}
TABLES = {
    "lists": lambda values: values.tolist(),
    "pandas": pd.DataFrame,
    "pandas_mixed": lambda values: pd.DataFrame(values).astype({0: "i2", 1: "Float64"}),
    "polars": lambda values: pl.DataFrame(values),
    "arrow": lambda values: pa.table({f"{j}": in_chunks(v.copy()) for j, v in enumerate(values.T)}),
    "arrow_batch": lambda values: pa.record_batch(pd.DataFrame(np.vstack([values] * 2)))[2500:],
    "torch": tensor,
    "masked": lambda values: np.ma.array(values, mask=values < 0),
}
MISSING = {
    "nan": lambda values: np.array(values, float),
    "float16": lambda values: np.array(values, "f2"),
    "list": list,
    "pandas_na": lambda values: [pd.NA if value is None else value for value in values],
    "masked": lambda values: np.ma.masked_equal([value or -1 for value in values], -1),
    "pandas_nullable": lambda values: pd.Series(values, dtype="Int64"),
    "pandas_arrow": lambda values: pd.Series(values, dtype="int64[pyarrow]"),
    "polars": pl.Series,
    "arrow_slice": lambda values: pa.array([None, 1, 1, *values])[3:],
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_columns(rng, kind):
    y, p, w = rng.integers(1, 100, (3, 2500)).astype(float)
    converted = [COLUMNS[kind](values) for values in (y, p, w)]
    for metric in METRICS:
        n = 3 if metric.weighted else 2
        expected = pytest.approx(metric(*(y, p, w)[:n]), rel=1e-13)
        assert metric(*converted[:n]) == expected
        assert metric(y, *converted[1:n]) == expected


@pytest.mark.parametrize("kind", TABLES)
def test_tables(rng, kind):
    y, p = rng.integers(1, 100, (2, 2500, 3)).astype(float)
    for function in (fm.r2_score, fm.median_absolute_error):
        found = function(TABLES[kind](y), TABLES[kind](p), multioutput="raw_values")
        assert found == pytest.approx(function(y, p, multioutput="raw_values"), rel=1e-13)


FRAMES = pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, pd.DataFrame])


@FRAMES
@pytest.mark.parametrize("dtype", ["f4", "i8", "u1"])
def test_short_wide_frames(rng, frame, dtype):
    y, p = rng.integers(1, 100, (2, 9, 30)).astype(dtype)
    frames = (frame({str(j): column.copy() for j, column in enumerate(a.T)}) for a in (y, p))
    found = fm.mean_absolute_error(*frames, multioutput="raw_values")
    assert found == pytest.approx(np.abs(y.astype(float) - p).mean(axis=0), rel=1e-15)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("last", [[0.5, 0.5], [1, None]])
def test_short_wide_frames_keep_every_digit(frame, last):
    y, p = (frame({str(j): [2**60 + e] * 2 for j in range(30)} | {"z": last}) for e in (3, 0))
    assert fm.evaluate(y, p, metrics="max_error", nan_policy="omit")["max_error"] == 3


@FRAMES
def test_short_wide_frames_of_dates_are_refused(frame):
    dates = frame({str(j): [datetime.date(2027, 1, 1)] * 2 for j in range(30)})
    with pytest.raises(TypeError, match="not real numbers"):
        fm.mean_absolute_error(dates, dates)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "g"])
@pytest.mark.parametrize("n_outputs", [4, 5, 33])
def test_every_other_row_of_a_table(rng, dtype, n_outputs):
    y, p = rng.integers(1, 100, (2, 5001, n_outputs)).astype(float)
    found = fm.r2_score(y.astype(dtype)[::2], p.astype(dtype)[::-2], multioutput="raw_values")
    expected = 1 - np.square(y[::2] - p[::-2]).mean(axis=0) / y[::2].var(axis=0)
    assert found == pytest.approx(expected, rel=1e-12)


def test_a_stream_is_read_only_once():
    table = pa.table({"y": [1.0, np.nan]})
    with pytest.raises(ValueError, match="y_true at row 1"):
        fm.mean_absolute_error(table.to_reader(), [1, 2])


def test_every_float16_is_read_exactly():
    values = np.arange(2**16, dtype="u2").view("f2")
    values = values[np.isfinite(values)]
    assert fm.max_error(values, values.astype(float)) == 0


@pytest.mark.parametrize(
    ("y", "p"),
    [
        (np.array([2**64 - 1], "u8"), np.array([2**64 - 4], "u8")),
        (np.array([2**63 + 1], "u8"), np.array([2**63 - 2], "i8")),
        (np.array([2**60 + 3]), np.array([2.0**60])),
        ([10**30 + 3], [10**30]),
        ([2**60 + 3, 0.5], [2**60, 0.5]),
        (pd.DataFrame({"a": [2**60 + 3], "b": [3.5]}), [[2**60, 0.5]]),
        (pa.chunked_array([[3], [2**60 + 3], [3]]), pl.Series([0, 2**60, 0])),
    ],
)
def test_integers_keep_every_digit(y, p):
    assert fm.mean_squared_error(y, p) == (4.5 if np.shape(y) == (2,) else 9)


@pytest.mark.parametrize("kind", MISSING)
def test_a_missing_value_is_located(kind):
    values = MISSING[kind]([1] * 1500 + [None, 1, None])
    with pytest.raises(ValueError, match=r"contains NaN.* y_pred at row 1500\b"):
        fm.mean_absolute_error(np.ones(1503), values)


@every_metric
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("n", [50, 150_000])
def test_no_metric_hides_a_bad_value(rng, metric, bad, n):
    for which, name in enumerate(["y_true", "y_pred", "sample_weight"][: 2 + metric.weighted]):
        arrays = rng.uniform(1, 2, (max(which + 1, 2), n)).astype("f4" if n > 50 else "f8")
        arrays[which, [n // 2, -1]] = bad
        with pytest.raises(ValueError, match=rf"{name} at row {n // 2}\b"):
            metric(*arrays)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1j, 2], "Complex data.*y_true"),
        (np.array([1, 2j], object), "Complex data.*y_true"),
        (np.array([1, 2], "M8[D]"), "y_true holds datetime64.*one unit"),
        ([datetime.timedelta(1)] * 2, "y_true holds timedelta"),
        (pd.Series(pd.to_datetime([1, 2], utc=True)), "y_true holds"),
        (pl.Series([datetime.date.max] * 2), "y_true holds Date"),
        (scipy.sparse.eye_array(2), "Sparse data was passed for y_true"),
        (["1", "x"], "could not convert.*y_true.*row 1"),
        ([[1], [1, 2]], "y_true is not a rectangular array"),
        (np.ones((2, 0)), "0 feature"),
        (np.ones((2, 2)), r"different number of output \(2!=1\)"),
        ([10**400, 1], "y_true is outside float64's range"),
        (3.0, "'y_true' parameter must be an array-like"),
        (np.array(3.0), "at least 1 dimension"),
        ({1, 2}, "'y_true' parameter must be an array-like"),
    ],
)
def test_unusable_input(y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.mean_squared_error(y, np.ones(2))


def test_unusable_tensors():
    with pytest.raises(TypeError, match="Sparse data was passed for y_true"):
        fm.mean_squared_error(tensor([1.0, 1.0]).to_sparse(), np.ones(2))
    with pytest.raises((TypeError, ValueError), match=r"y_true\.cpu\(\)"):
        fm.mean_squared_error(tensor([1.0, 1.0], device="meta"), np.ones(2))


def test_a_value_outside_the_domain_is_located_unless_it_has_no_weight():
    y, p = np.array([1.0, -4, -2]), np.ones(3)
    with pytest.raises(ValueError, match=r"non-negative y.*row 2"):
        fm.mean_poisson_deviance(y, p, sample_weight=[1, 0, 1])
    assert fm.mean_poisson_deviance(y, p, sample_weight=[1, 0, 0]) == 0


@every_metric
def test_inputs_are_not_modified(rng, metric):
    arrays = rng.integers(1, 9, (2 + metric.weighted, 80_000)).astype(float)
    arrays[2:, ::3] = 0
    before = arrays.copy()
    metric(*arrays)
    np.testing.assert_array_equal(arrays, before)
