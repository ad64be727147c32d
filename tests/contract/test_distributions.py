"""Every metric of every kind of distribution, through every entry point, against the oracle."""

import json
import tempfile
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from tests import awkward
from tests.distribution_oracle import KINDS, LEVELS, DistributionOracle
from tests.metric_table import DISTRIBUTION_METRICS, RATIO

pytestmark = pytest.mark.kernel

N_ROWS = 139


def make_values(kind, rng):
    y = rng.gamma(2, 10, N_ROWS)
    centre, sd = y * rng.lognormal(0, 0.4, N_ROWS), rng.uniform(1, 9, N_ROWS)
    if kind == "normal":
        return y, np.column_stack([centre, sd])
    if kind == "ensemble":
        return y, centre[:, None] + sd[:, None] * rng.normal(size=(N_ROWS, 13))
    values = centre[:, None] + sd[:, None] * (np.array(LEVELS) - 0.5) * 4
    values[::20] = values[::20, [1, 0, 2, 3]]  # a few rows cross
    return y, values[:, :2] if kind == "interval" else values


def predict(kind, values):
    """From an array with a row's values along its last axis, or from a list of column names."""
    if kind in ("ensemble", "quantiles"):
        return fm.Ensemble(values) if kind == "ensemble" else fm.Quantiles(values, LEVELS)
    first, second = values if isinstance(values, list) else np.moveaxis(values, -1, 0)
    return fm.Normal(first, second) if kind == "normal" else fm.Interval(second, first, 0.8)


def direct(kind, y, values, w, names, arrange=np.asarray):
    return fm.evaluate(y, predict(kind, arrange(values)), sample_weight=w, metrics=names)


def among_missing_rows(kind, y, values, w, names):
    """One row lacks its truth, one its prediction, and one only the other model's."""
    y, values, w = (np.insert(own, [5] * 3, own[0], axis=0) for own in (y, values, w))
    other = values.copy()
    y[5] = values[6] = other[7] = np.nan
    models = {"a": predict(kind, values), "b": predict(kind, other)}
    report = fm.evaluate(y, models, sample_weight=w, metrics=names, nan_policy="omit")
    assert report.n_missing == 3
    return {name: report[name]["a"] for name in names}


def under_a_mask(kind, y, values, w, names):
    y, values, w = (np.insert(own, [5, 70], own[0], axis=0) for own in (y, values, w))
    values[5], values[71] = -np.inf, np.nan
    where = np.isfinite(values[:, 0])
    return fm.evaluate(y, predict(kind, values), sample_weight=w, where=where, metrics=names)


def accumulated(kind, y, values, w, names):
    first, second, empty = (fm.Accumulator(names) for _ in range(3))
    for accumulator, rows in ((first, slice(3)), (second, slice(3, 80)), (first, slice(80, None))):
        accumulator.update(y[rows], predict(kind, values[rows]), sample_weight=w[rows])
    restored = fm.Accumulator.from_dict(json.loads(json.dumps(second.to_dict(), allow_nan=False)))
    return empty.merge(first).merge(restored).result()


def as_a_group(kind, y, values, w, names):
    y, values, w = (own.repeat(2, axis=0) for own in (y, values, w))
    y[1::2] += 3
    by = np.arange(len(y)) % 2
    groups = fm.evaluate(y, predict(kind, values), sample_weight=w, by=by, metrics=names).groups
    return {name: groups[name][0] for name in names}


def as_a_cell_of_a_map(kind, y, values, w, names):
    shifts = np.arange(-4, 2).reshape(2, 3)
    y, values = y[:, None, None] + shifts, np.tile(values[:, None, None], (1, 2, 3, 1))
    w = w[:, None, None] + abs(shifts)
    report = fm.evaluate(y, predict(kind, values), sample_weight=w, axis=0, metrics=names)
    return {name: report[name][1, 1] for name in names}


def from_table(convert, kind, y, values, w, names):
    columns = [f"x{place}" for place in range(values.shape[1])]
    table = pa.table({"y": y, "w": w, **dict(zip(columns, values.T, strict=True))})
    if kind in ("ensemble", "quantiles") and convert is as_file:
        table, columns = table.append_column("list", pa.array(values.tolist())), "list"
    with tempfile.TemporaryDirectory() as folder:
        data = convert(table, folder)
        return fm.evaluate("y", predict(kind, columns), data=data, sample_weight="w", metrics=names)


def as_file(table, folder):
    pq.write_table(table, f"{folder}/rows.parquet", row_group_size=50)
    return folder


ENTRY_POINTS = {
    "direct": direct,
    "column-major": partial(direct, arrange=np.asfortranarray),
    "missing rows": among_missing_rows,
    "mask": under_a_mask,
    "accumulator": accumulated,
    "group": as_a_group,
    "map": as_a_cell_of_a_map,
    "file": partial(from_table, as_file),
    "stream": partial(from_table, lambda table, folder: table.to_reader(50)),
    "dask": partial(from_table, lambda table, folder: dd.from_pandas(table.to_pandas(), 3)),
}


@pytest.mark.parametrize("weights", awkward.WEIGHTS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_entry_point(kind, weights, rng):
    (y, values), w = make_values(kind, rng), awkward.WEIGHTS[weights](rng, N_ROWS)
    oracle = DistributionOracle(kind, y, values, w)
    rows = [row for row in DISTRIBUTION_METRICS if kind in row.kinds]
    exact = {row.label: oracle.score(row.name, *row.parameters) for row in rows}
    expected = pytest.approx(exact, rel=RATIO, abs=0)
    assert dict(direct(kind, y, values, w, list(exact))) == expected
    w = np.ones(N_ROWS) if w is None else w
    for name, entry_point in ENTRY_POINTS.items():
        assert dict(entry_point(kind, y, values, w, list(exact))) == expected, name
    # Alone, a metric may need no sweep.
    assert {name: direct(kind, y, values, w, name)[name] for name in exact} == expected

    plain = {}
    if kind == "interval":
        bounds = pd.Series(values[:, 1]), values[:, 0]
        plain["coverage_80"] = fm.interval_coverage(y, *bounds, sample_weight=w)
        score = fm.mean_interval_score(y, *values.T[::-1], level=0.8, sample_weight=w)
        plain["interval_score_80"] = score
    else:
        plain["crps"] = fm.crps(y, predict(kind, values), sample_weight=w)
    assert plain == pytest.approx({name: exact[name] for name in plain}, rel=RATIO, abs=0)


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_kind_cannot_give_is_refused(kind, rng):
    y, values = make_values(kind, rng)
    for row in DISTRIBUTION_METRICS:
        if kind not in row.kinds:
            with pytest.raises(ValueError, match=f"{row.name} needs an? .*, not"):
                direct(kind, y, values, None, row.label)


@pytest.mark.parametrize("kind", KINDS)
def test_compare_gives_the_same_scores(kind, rng):
    y, values = make_values(kind, rng)
    models = {"a": predict(kind, values), "b": predict(kind, values + 1)}
    for metric in ("interval_score_80", "pinball(0.9)"):
        table = fm.compare(y, models, metric=metric, n_resamples=50).table
        scores = dict(zip(table["model"], table["score"], strict=True))
        assert scores == pytest.approx(fm.evaluate(y, models, metrics=metric)[metric], rel=RATIO)
