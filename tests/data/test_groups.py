import datetime
import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.data.libraries import tensor

pytestmark = pytest.mark.kernel

WORDS = ["", "a", "añb", "exactly 12 b", *(f"sixteen bytes ..{end}" for end in ("", " 1", " 2"))]
WORDS += [f"the same start, {middle} and the same end" for middle in "12"]
DAYS = [datetime.date(2027, 1, day) for day in (1, 2, 30)]


def chunks(values, **options):
    return pa.chunked_array([pa.array(values[:7], **options), pa.array(values, **options)[7:]])


KEYS = {
    "integers": ([-3, 0, 5], np.array),
    "integers_with_gaps": ([-99, 0, 200, None], lambda k: pd.Series(k, dtype="Int16")),
    "integers_with_wide_gaps": ([-9, 7, 99_000], np.array),
    "sparse_integers": ([-(2**63), 7, 2**62, 2**62 + 1], np.array),
    "huge_integers": ([1, 2**64 - 2, 2**64 - 1], lambda k: np.array(k, "u8")),
    "big_endian": ([1, 256], lambda k: np.array(k, ">i4")),
    "booleans": ([False, True], np.array),
    "floats": ([0.0, 0.5, None], lambda k: np.array(k, float)),
    "masked": ([1, 2, None], lambda k: np.ma.masked_equal([i or 9 for i in k], 9)),
    "tensor": ([1, 2], tensor),
    "list": ([*WORDS, None], lambda k: [np.nan if i is None else i for i in k]),
    "unicode": (WORDS, np.array),
    "numpy_strings": (WORDS, lambda k: np.array(k, np.dtypes.StringDType())),
    "dates": ([*DAYS, None], lambda k: np.array(k, "M8[D]")),
    "date_objects": ([*DAYS, None], list),
    "pandas_strings": ([*WORDS, None], pd.Series),
    "pandas_objects": ([*WORDS, None], lambda k: pd.Series(k, dtype=object)),
    "pandas_nullable": ([1, 2**60, None], lambda k: pd.Series(k, dtype="Int64")),
    "pandas_arrow": ([1, 2, None], lambda k: pd.Series(k, dtype="int8[pyarrow]")),
    "pandas_category": ([*WORDS, None], lambda k: pd.Categorical(k, ["unused", *WORDS[::-1]])),
    "polars_strings": ([*WORDS, None], pl.Series),
    "polars_category": ([*WORDS, None], lambda k: pl.Series(k, dtype=pl.Categorical)),
    "polars_enum": ([*WORDS, None], lambda k: pl.Series(k, dtype=pl.Enum(["unused", *WORDS]))),
    "polars_dates": ([*DAYS, None], pl.Series),
    "polars_booleans": ([False, True, None], pl.Series),
    "arrow_strings": ([*WORDS, None], chunks),
    "arrow_integers": ([1, 10**12, None], chunks),
    "arrow_dictionaries": (
        [*WORDS, None],
        lambda k: pa.chunked_array([chunk.dictionary_encode() for chunk in chunks(k).chunks]),
    ),
}


@pytest.mark.parametrize("n", [90, 70_000])
@pytest.mark.parametrize("kind", KEYS)
def test_kinds_of_key(rng, kind, n):
    labels, convert = KEYS[kind]
    which, e = rng.integers(0, len(labels), n), rng.random(n)
    groups = fm.evaluate(
        e, 0 * e, by=convert([labels[i] for i in which]), metrics="mae,medae"
    ).groups
    assert [None if k != k else k for k in groups["group"].tolist()] == labels
    assert groups["n"].tolist() == np.bincount(which).tolist()
    assert groups["mae"] == pytest.approx(np.bincount(which, e) / groups["n"], rel=1e-12)
    assert groups["medae"].tolist() == [np.median(e[which == i]) for i in range(len(labels))]


def test_equal_keys_are_one_group():
    keys = np.array([0.0, -0.0, np.nan, -np.nan])
    assert fm.evaluate([1] * 4, [2] * 4, by=keys).groups["n"].tolist() == [2, 2]
    keys = [None, np.nan, pd.NA, pd.NaT, "nan"]
    assert fm.evaluate([1] * 5, [2] * 5, by=keys).groups.to_dict()["group"] == ["nan", None]


def test_bins_keep_their_order():
    bins = pd.cut(pd.Series([1, 5, 50, 500], name="size"), [0, 2, 10, 1000])
    groups = fm.evaluate([1] * 4, [2] * 4, by=bins).groups
    assert groups.to_dict()["size"] == ["(0, 2]", "(2, 10]", "(10, 1000]"]


@pytest.mark.parametrize("n_groups", [3, 2000, 1_000_000])
def test_several_keys_against_pandas(rng, n_groups):
    n = 600_000
    frame = pd.DataFrame({"a": rng.integers(0, n_groups, n), "b": rng.choice(["x", "y"], n)})
    frame["y"], frame["p"] = rng.random((2, n))
    groups = fm.evaluate("y", "p", data=frame, by=["b", "a"], metrics="mae,medae,max_error").groups
    errors = (frame["y"] - frame["p"]).abs().groupby([frame["b"], frame["a"]])
    expected = errors.agg(n="size", mae="mean", medae="median", max_error="max").reset_index()
    pd.testing.assert_frame_equal(groups.to_pandas(), expected, rtol=1e-12)


@pytest.mark.parametrize("arrange", [np.sort, np.array])
def test_each_groups_r2_is_as_accurate_as_its_own_call(rng, threads, arrange):
    keys = arrange(rng.integers(0, 20, 900_000))
    y = rng.normal(size=len(keys)) + 10.0 ** (keys % 14)
    p, w = y + rng.normal(size=len(keys)), rng.lognormal(0, 4, len(keys))
    y[keys == 19] = 0.1
    report = fm.evaluate(y, p, by=keys, sample_weight=w, metrics="r2")
    alone = [fm.r2_score(y[keys == k], p[keys == k], sample_weight=w[keys == k]) for k in range(19)]
    assert 1 - report.groups["r2"][:19] == pytest.approx(1 - np.array(alone), rel=1e-12)
    assert np.isnan(report.groups["r2"][19])
    assert any("r2 is undefined in 1 group" in note for note in report.notes)
    threads(1)
    assert fm.evaluate(y, p, by=keys, sample_weight=w, metrics="r2").groups == report.groups


def test_groups_without_rows():
    y, keys = [1, np.nan, 3, 4], list("abca")
    report = fm.evaluate(
        y, [0] * 4, by=keys, sample_weight=[1, 1, 0, 1], nan_policy="omit", metrics="medae"
    )
    assert report.groups.to_dict() == {"group": ["a", "b"], "n": [2, 0], "medae": [2.5, None]}
    with pytest.raises(ValueError, match="y_true at row 1"):
        fm.evaluate(y, [0] * 4, by=keys)


def test_the_limit_counts_groups_and_not_the_gaps_between_their_keys():
    keys = np.zeros(41_000_000, np.int32)
    keys[-1] = 10_200_000
    y = np.broadcast_to(1.0, len(keys))
    groups = fm.evaluate(y, y, by=keys, metrics="mae").groups
    assert groups.to_dict() == {"group": [0, 10_200_000], "n": [len(keys) - 1, 1], "mae": [0, 0]}


def test_no_key_is_lost_to_a_clash_of_names():
    keys = {"n": [1, 2], "n_key": [5, 5], "mae": [3, 3]}
    groups = fm.evaluate([1, 2], [1, 3], by=keys, metrics="mae").groups
    assert list(groups) == ["n_key_key", "n_key", "mae_key", "n", "mae"]
    with pytest.raises(ValueError, match="Two keys have the same name"):
        fm.evaluate([1, 2], [1, 3], by={1: [1, 2], "1": [5, 5]})


def test_members_of_an_enum_keep_their_order():
    size = enum.Enum("Size", {"SMALL": "s", "LARGE": "l"})
    groups = fm.evaluate([1, 2], [1, 3], by=[size.LARGE, size.SMALL]).groups
    assert groups["group"].tolist() == [size.SMALL, size.LARGE]


@pytest.mark.parametrize("convert", [pd.to_datetime, pd.to_timedelta])
@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical, pa.array, pl.Series])
def test_nanoseconds_tell_keys_apart(convert, wrap):
    groups = fm.evaluate([1, 2, 3], [0] * 3, by=wrap(convert([1002, 1001, 1002]))).groups
    assert groups["group"].astype(np.int64).tolist() == [1001, 1002]


def test_times_with_and_without_a_zone_are_not_one_key():
    naive = datetime.datetime(2027, 1, 1)
    with pytest.raises(ValueError, match="with a time zone and times without"):
        fm.evaluate([1, 2], [1, 3], by=[naive, naive.replace(tzinfo=datetime.UTC)])
