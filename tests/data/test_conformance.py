"""Each library's objects, in every role, give what that library's own view of them gives."""

import collections
import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._data.adapters import pandas as pandas_adapter
from tests.data.libraries import NUMBERS, NUMBERS_WITH_GAPS, TABLES, TEXT, TEXT_WITH_GAPS, need

VALUES = [3, 1, 4, 1, 5, 2, 6, 5]
GAPPY = [3, None, 4, 1, 5, 2, None, 5]
WORDS = ["é", "a", "", "a", "long enough for a buffer", "é", "a", "a"]
ERRORS = np.arange(8.0) ** 2
ZEROS = np.zeros(8)


def check_every_role(made, view):
    numbers = np.array([np.nan if value is None else value for value in view], float)
    present = ~np.isnan(numbers)
    options = {"metrics": "bias", "nan_policy": "omit"}
    bias = pytest.approx(np.mean(ERRORS[present] - numbers[present]))
    assert fm.evaluate(made, ERRORS, **options)["bias"] == bias
    assert -fm.evaluate(ERRORS, made, **options)["bias"] == bias
    weighted = fm.evaluate(ZEROS, ERRORS, sample_weight=made, **options)
    assert weighted["bias"] == pytest.approx(np.average(ERRORS[present], weights=numbers[present]))
    assert weighted.n_missing == (~present).sum()
    if present.all():
        assert fm.mean_bias_error(made, ERRORS) == bias
    else:
        with pytest.raises(ValueError, match=r"y_true at row 1\b"):
            fm.mean_bias_error(made, ERRORS)
    check_key(made, view)


def check_key(made, view):
    totals = collections.Counter()
    for label, error in zip(view, ERRORS, strict=True):
        totals[label] += error
    labels = sorted(totals, key=lambda label: (label is None, label))
    groups = fm.evaluate(ERRORS, ZEROS, by={"key": made}, metrics="mae").groups
    assert [None if label != label else label for label in groups["key"].tolist()] == labels
    assert groups["mae"] * groups["n"] == pytest.approx([totals[label] for label in labels])


@pytest.mark.parametrize("kind", NUMBERS)
def test_numbers(kind):
    check_every_role(*NUMBERS[kind](VALUES))


@pytest.mark.parametrize("kind", NUMBERS_WITH_GAPS)
def test_numbers_with_gaps(kind):
    check_every_role(*NUMBERS[kind](GAPPY))


@pytest.mark.parametrize("kind", TEXT)
def test_text(kind):
    check_key(*TEXT[kind](WORDS))


@pytest.mark.parametrize("kind", TEXT_WITH_GAPS)
def test_text_with_gaps(kind):
    check_key(*TEXT[kind]([None, *WORDS[1:5], None, *WORDS[6:]]))


@pytest.mark.parametrize("kind", TABLES)
def test_tables(kind):
    table = TABLES[kind]({"a": VALUES, "b": VALUES[::-1]})
    expected = np.column_stack([VALUES, VALUES[::-1]])
    outputs = fm.evaluate(table, expected + np.array([1, 2]), metrics="bias").outputs
    assert outputs.to_dict() == {"output": ["a", "b"], "n": [8, 8], "bias": [1, 2]}
    assert fm.evaluate("a", "b", data=table, metrics="max_error")["max_error"] == 5
    assert fm.evaluate(ZEROS, ZEROS, by=table).groups["n"].sum() == 8


@pytest.mark.parametrize("kind", [kind for kind in NUMBERS_WITH_GAPS if kind.startswith("pandas")])
def test_pandas_without_its_private_attributes(kind, monkeypatch):
    monkeypatch.setattr(pandas_adapter, "_private", lambda value, attribute: None)
    check_every_role(*NUMBERS[kind](GAPPY))
    test_tables("pandas_mixed")


def test_a_whole_pillow_image():
    image = need("PIL.Image").fromarray(np.eye(3, dtype=bool))
    assert fm.mean_absolute_error(image, np.zeros((3, 3))) == pytest.approx(1 / 3)


def test_lightgbm_calls_a_metric_with_its_own_arrays(rng):
    lightgbm, features = need("lightgbm"), rng.normal(size=(200, 3))
    data, history = lightgbm.Dataset(features, features.sum(axis=1)), {}
    lightgbm.train(
        {"metric": "l1", "verbose": -1, "num_threads": 1},
        data,
        num_boost_round=3,
        valid_sets=[data],
        feval=lambda p, rows: ("ours", fm.mean_absolute_error(rows.get_label(), p), False),
        callbacks=[lightgbm.record_evaluation(history)],
    )
    assert history["training"]["ours"] == pytest.approx(history["training"]["l1"])


def test_masks_survive_in_lists_and_behind_the_array_protocol():
    rows = np.ma.array([[1.0, 1e36], [3, 4]], mask=[[0, 1], [0, 0]])

    class Variable:
        def __array__(self, dtype=None, copy=None):
            return rows

    for made in (list(rows), Variable()):
        with pytest.raises(ValueError, match="y_true at row 0"):
            fm.mean_absolute_error(made, np.zeros((2, 2)))


@pytest.mark.filterwarnings("ignore::UserWarning")  # that these are prototypes
def test_masked_and_quantised_tensors():
    torch = need("torch")
    values = torch.tensor([1.0, 100, 3])
    masked = torch.masked.masked_tensor(values, values < 50)
    assert fm.evaluate(masked, [0, 0, 0], nan_policy="omit")["mae"] == 2
    assert fm.max_error(torch.quantize_per_tensor(values, 0.5, 4, torch.quint8), values) == 0


def test_an_object_is_no_table_for_having_an_arrow_method():
    table = need("pyarrow").table({"coordinate": [6.0, 12], "values": [1.0, 2]})

    class Exported:
        def __arrow_c_stream__(self, requested_schema=None):
            return table.__arrow_c_stream__()

    class Labelled(Exported):
        def __array__(self, dtype=None, copy=None):
            return np.array([1.0, 2])

    assert fm.mean_absolute_error(Labelled(), [0, 0]) == 1.5
    assert fm.mean_absolute_error(Exported(), np.zeros((2, 2))) == 5.25


def months():
    return need("pandas").period_range("2024-01", periods=2, freq="M").array


EXTENSIONS = {
    "pandas": months,
    "pandas_arrow": lambda: need("pandas").arrays.ArrowExtensionArray(
        need("pyarrow").array(months())
    ),
    "pyarrow": lambda: need("pyarrow").array(months()),
    "pyarrow_table": lambda: need("pyarrow").table({"month": months()}),
    # Earlier releases drop the extension type as they load it.
    "polars": lambda: need("polars", "2").from_arrow(need("pyarrow").array(months())),
}


@pytest.mark.parametrize("kind", EXTENSIONS)
def test_an_extension_type_is_not_its_storage(kind):
    with pytest.raises(TypeError, match="y_true"):
        fm.mean_absolute_error(EXTENSIONS[kind](), [0, 0])
    labels, *_ = fm.evaluate([1, 2], [1, 2], by=EXTENSIONS[kind]()).groups.to_dict().values()
    assert labels == ["2024-01-01", "2024-02-01"]


def test_an_unknown_extension_type_is_refused():
    pa = need("pyarrow")
    cents = pa.field("y", pa.int64(), metadata={"ARROW:extension:name": "money.cents"})
    table = pa.table([[150], [1.5]], pa.schema([cents, ("p", pa.float64())]))
    with pytest.raises(TypeError, match=r"money\.cents"):
        fm.evaluate("y", "p", data=table)
    with pytest.raises(TypeError, match=r"money\.cents"):
        fm.mean_absolute_error(table.select(["y"]), [1.5])


def test_periods_in_a_process_that_has_not_met_them(tmp_path):
    need("pyarrow")
    need("pandas").DataFrame({"y": [1, 2], "p": [1, 3], "m": months()}).to_parquet(tmp_path / "a")
    code = f"""
import fastmetrics as fm, pyarrow.parquet
table = pyarrow.parquet.ParquetFile({str(tmp_path / "a")!r}).read()
for data in (table, {str(tmp_path / "a")!r}):
    print(*fm.evaluate("y", "p", data=data, by="m").groups.to_dict()["m"])
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert printed.stdout.split() == ["2024-01-01", "2024-02-01"] * 2, printed.stderr


def test_strings_in_polars_own_arrow_files(tmp_path):
    need("pyarrow")
    frame = need("polars").DataFrame({"y": ERRORS, "p": ZEROS, "key": WORDS})
    frame.write_ipc(tmp_path / "a.arrow")
    groups = fm.evaluate("y", "p", data=tmp_path / "a.arrow", by="key").groups
    assert groups == fm.evaluate("y", "p", data=frame, by="key").groups


MIDNIGHTS = [datetime.datetime(2024, month, 1) for month in (3, 4)]
ZONED = {
    "pandas": lambda: need("pandas").DatetimeIndex(MIDNIGHTS).tz_localize("Europe/Berlin"),
    "pandas_category": lambda: need("pandas").Categorical(ZONED["pandas"]()),
    "pandas_objects": lambda: list(ZONED["pandas"]()),
    "pandas_arrow": lambda: need("pandas").arrays.ArrowExtensionArray(ZONED["pyarrow"]()),
    "xarray": lambda: need("xarray", "2025.6").Dataset(coords={"month": ZONED["pandas"]()}).month,
    "pyarrow": lambda: need("pyarrow").array(ZONED["pandas"]()),
    "polars": lambda: need("polars").Series(MIDNIGHTS).dt.replace_time_zone("Europe/Berlin"),
}


@pytest.mark.parametrize("kind", ZONED)
def test_times_keep_their_zone(kind):
    groups = fm.evaluate([1, 2], [1, 3], by={"month": ZONED[kind]()}).groups
    local = ["2024-03-01T00:00+01:00", "2024-04-01T00:00+02:00"]
    assert groups.to_dict()["month"] == [row[0] for row in groups.cells()[1:]] == local
    for times in (groups.to_pandas()["month"], groups.to_polars()["month"]):
        assert [time.isoformat(timespec="minutes") for time in times] == local


SIZES, LISTED = ["low", "medium", "high"], ["high", "low", "medium", "low"]
ORDERED = {
    "pandas": lambda: need("pandas").Categorical(LISTED, SIZES, ordered=True),
    "pyarrow": lambda: need("pyarrow").array(ORDERED["pandas"]()),
    "pyarrow_bytes": lambda: need("pyarrow").DictionaryArray.from_arrays(
        [2, 0, 1, 0], [size.encode() for size in SIZES], ordered=True
    ),
    "polars": lambda: need("polars").Series(LISTED, dtype=need("polars").Enum(SIZES)),
}


@pytest.mark.parametrize("kind", ORDERED)
def test_categories_keep_their_order(kind):
    groups = fm.evaluate(
        [9, 1, 5, 1], [0] * 4, by=[[1] * 4, ORDERED[kind]()], metrics="medae"
    ).groups
    assert (groups["group_1"].tolist(), groups["medae"].tolist()) == (SIZES, [1, 5, 9])


def test_bins_keep_their_order_in_arrow():
    bins = need("pandas").cut([20, 1, 7, 1], [0, 5, 10, 100])
    table = need("pyarrow").table({"y": [9, 1, 5, 1], "p": [0] * 4, "bin": bins})
    groups = fm.evaluate("y", "p", data=table, by="bin", metrics="mae").groups.to_dict()
    assert (groups["bin"], groups["mae"]) == (["(0, 5]", "(5, 10]", "(10, 100]"], [1, 5, 9])


def test_categories_of_an_extension_type_are_not_their_storage():
    pa = need("pyarrow")
    categories = pa.DictionaryArray.from_arrays([1, 0], pa.array(months()))
    with pytest.raises(TypeError, match=r"pandas\.period"):
        fm.mean_absolute_error(categories, [0, 0])


TIMES = {
    "dates": [datetime.date(2024, 1, day) for day in (9, 2)],
    "times": [datetime.datetime(2024, 1, 1, microsecond=n) for n in (9, 2)],
    "times_of_day": [datetime.time(microsecond=n) for n in (9, 2)],
    "durations": [datetime.timedelta(days=n) for n in (9, -2)],
}
COLUMNS = {
    "pandas": lambda values: need("pandas").Series(values),
    "polars": lambda values: need("polars").Series(values),
    "pyarrow": lambda values: need("pyarrow").array(values),
}


@pytest.mark.parametrize("library", COLUMNS)
@pytest.mark.parametrize("kind", TIMES)
def test_times_are_keys_and_no_numbers(kind, library):
    times = [*TIMES[kind], None, TIMES[kind][0]]
    made, accumulator = COLUMNS[library](times), fm.Accumulator("mae")
    for key in (made, times):
        accumulator.update([2, 1, 3, 2], [0] * 4, by={"key": key})
    groups = accumulator.result().groups
    assert (groups["n"].tolist(), groups["mae"].tolist()) == ([2, 4, 2], [1, 2, 3])
    with pytest.raises(TypeError, match="not real numbers"):
        fm.mean_absolute_error(made, [0] * 4)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_nanoseconds_of_the_day_do_not_run_together(library):
    times = need("pyarrow").array([1, 2], "time64[ns]")
    key = need("polars").from_arrow(times) if library == "polars" else times
    with pytest.raises(ValueError, match="'key' holds times of day with nanoseconds"):
        fm.evaluate([1, 2], [1, 2], by={"key": key})


@pytest.mark.parametrize("library", COLUMNS)
def test_columns_without_values(library):
    empty, nulls = COLUMNS[library]([]), COLUMNS[library]([None, None])
    with pytest.raises(ValueError, match="0 sample"):
        fm.mean_absolute_error(empty, empty)
    with pytest.raises(ValueError, match="y_true at row 0"):
        fm.mean_absolute_error(nulls, [1, 2])
    accumulator = fm.Accumulator("mae")
    for key in (empty, nulls, ["a"]):
        accumulator.update(ZEROS[: len(key)], ZEROS[: len(key)], by={"key": key})
    groups = accumulator.result().groups
    assert (groups["key"].tolist(), groups["n"].tolist()) == (["a", None], [1, 2])


def as_structs(rows):
    return [row and dict(zip("ab", row, strict=True)) for row in rows]


NESTED = {
    "polars_list": COLUMNS["polars"],
    "polars_array": lambda rows: COLUMNS["polars"](rows).list.to_array(2),
    "polars_float_array": lambda rows: NESTED["polars_array"](rows).cast(
        need("polars").Array(need("polars").Float32, 2)
    ),
    "polars_struct": lambda rows: COLUMNS["polars"](as_structs(rows)),
    "pyarrow_list": COLUMNS["pyarrow"],
    "pyarrow_tensor": lambda rows: need("pyarrow").array(
        rows, need("pyarrow").fixed_shape_tensor(need("pyarrow").int8(), [2])
    ),
    "pyarrow_struct": lambda rows: COLUMNS["pyarrow"](as_structs(rows)),
}


@pytest.mark.parametrize("kind", NESTED)
def test_a_nested_column_holds_outputs_and_its_nulls_are_missing_rows(kind):
    made = NESTED[kind]([[9, 9], None, [1, 2], [9, None], [3, 6]])[1:]
    report = fm.evaluate(made, np.zeros((4, 2)), metrics="mae", nan_policy="omit")
    assert (report.outputs["mae"].tolist(), report.outputs["n"].tolist()) == ([13 / 3, 4], [3, 2])


def test_missing_numpy_strings_are_missing_numbers():
    texts = np.array(["2", None, "1"], np.dtypes.StringDType(na_object=None))
    assert fm.evaluate(texts, [0, 0, 0], nan_policy="omit")["mae"] == 1.5


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_decimals_give_their_nearest_float_and_large_ones_stay_exact(library, rng):
    decimals = [Decimal(int(n)).scaleb(-11) for n in rng.integers(-(10**18), 10**18, 500)]
    assert fm.max_error(COLUMNS[library](decimals), list(map(float, decimals))) == 0
    assert fm.max_error(COLUMNS[library]([Decimal(2**60 + 1)]), [2**60]) == 1


@pytest.mark.parametrize("library", COLUMNS)
def test_numbers_in_text(library):
    for texts in (["1.5", "-2e1"], [" 1.5", "-2_0"]):
        assert fm.max_error(COLUMNS[library](texts), [1.5, -20]) == 0
    with pytest.raises(ValueError, match="y_true must hold numbers; see row 1"):
        fm.max_error(COLUMNS[library](["1", "one"]), [1, 1])


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow_table", "pyarrow_batch"])
@pytest.mark.parametrize("other", ["f2", "f4", "f8", "i1"])
@pytest.mark.parametrize("large", [np.int32(2**24 + 1), np.int64(2**53 + 1), np.uint64(2**63 + 1)])
def test_a_table_of_mixed_types_rounds_none(library, other, large):
    table = TABLES[library]({"a": np.array([large]), "b": np.array([-1], other)})
    errors = fm.mean_absolute_error(table, [[int(large) - 1, -1]], multioutput="raw_values")
    assert errors.tolist() == [1, 0]
