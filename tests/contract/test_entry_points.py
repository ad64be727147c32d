"""Every metric of a Report, through every entry point, against the oracle."""

import json
import tempfile

import numpy as np
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._metrics.names import EXAMPLES
from tests import awkward
from tests.metric_table import DISTRIBUTION_METRICS, METRICS, RANK_METRICS, SCALED_METRICS
from tests.oracle import Oracle

pytestmark = pytest.mark.kernel

ROWS = [row for row in METRICS if row.in_reports]
NAMES = [row.label for row in ROWS]
# One read refuses the range of integers beyond 2**53, so that has a test of its own.
ONE_READ_NAMES = [row.label for row in ROWS if row.streams and row.label != "nrmse(range)"]


def direct(y, p, w, rng):
    return fm.evaluate(y, p, sample_weight=w, metrics=NAMES)


def among_missing_rows(y, p, w, rng):
    places = rng.integers(0, len(y), 50)
    gaps = np.insert(np.zeros(len(y), bool), places, True)
    y, p, w = (None if a is None else np.insert(a, places, 1) for a in (y, p, w))
    report = fm.evaluate(
        y, np.ma.array(p, mask=gaps), sample_weight=w, metrics=NAMES, nan_policy="omit"
    )
    assert report.n_missing == 50
    return report


def accumulated(y, p, w, rng):
    accumulators = [fm.Accumulator(ONE_READ_NAMES) for _ in range(3)]
    for i, rows in enumerate(
        np.split(rng.permutation(len(y)), np.sort(rng.integers(0, len(y), 20)))
    ):
        accumulators[i % 3].update(y[rows], p[rows], sample_weight=None if w is None else w[rows])
    saved = json.dumps(accumulators[1].to_dict(), allow_nan=False)
    restored = fm.Accumulator.from_dict(json.loads(saved))
    return accumulators[2].merge(restored.merge(accumulators[0])).result()


def streamed(y, p, w, rng):
    table = pa.table({"y": y, "p": p, "w": np.ones(len(y)) if w is None else w})
    return fm.evaluate(
        "y", "p", data=table.to_reader(70), sample_weight="w", metrics=ONE_READ_NAMES
    )


def as_a_group(y, p, w, rng):
    order = rng.permutation(2 * len(y))
    y, p = np.append(y, np.full_like(y, 5))[order], np.append(p, np.full_like(p, 3))[order]
    w = None if w is None else np.tile(w, 2)[order]
    groups = fm.evaluate(y, p, sample_weight=w, by=2 * order // len(y), metrics=NAMES).groups
    return {name: groups[name][0] for name in NAMES}


def as_an_output(y, p, w, rng):
    y, p = np.column_stack([p, y, y]), np.column_stack([y, p, y])
    outputs = fm.evaluate(y, p, sample_weight=w, metrics=NAMES).outputs
    return {name: outputs[name][1] for name in NAMES}


def as_a_model(y, p, w, rng):
    report = fm.evaluate(y, {"a": y, "b": p, "c": p[::-1]}, sample_weight=w, metrics=NAMES)
    return {name: report[name]["b"] for name in NAMES}


def as_a_model_in_a_group_of_a_file(y, p, w, rng):
    w = np.ones(len(y)) if w is None else w
    columns = {"y": [y, y], "a": [y, y], "b": [y, p], "w": [w, w], "key": [0 * w, 0 * w + 1]}
    with tempfile.TemporaryDirectory() as folder:
        for part in range(2):
            np.savez(f"{folder}/{part}.npz", **{name: own[part] for name, own in columns.items()})
        report = fm.evaluate(
            "y", ["a", "b"], data=folder, sample_weight="w", by="key", metrics=NAMES
        )
    return {name: report.groups[name][3] for name in NAMES}


ENTRY_POINTS = [
    *(direct, among_missing_rows, accumulated, streamed, as_a_group, as_an_output),
    *(as_a_model, as_a_model_in_a_group_of_a_file),
]


def test_the_table_has_every_metric():
    names = {row.name for row in (*ROWS, *RANK_METRICS, *DISTRIBUTION_METRICS)}
    assert names == {name.partition("(")[0] for name in EXAMPLES}


@pytest.mark.parametrize("weights", awkward.WEIGHTS)
@pytest.mark.parametrize("data", awkward.DATA)
def test_every_entry_point(data, weights, rng):
    y, p, w = awkward.make(data, weights, 333)
    oracle = Oracle(y, p, w)
    expected = {row.label: row.expect(oracle) for row in ROWS}
    rough = {name: pytest.approx(oracle.score(name), rel=1e-3, abs=0) for name in ("medae", "p90")}
    for entry_point in ENTRY_POINTS:
        wanted = expected
        if entry_point in (accumulated, streamed):
            wanted = {name: expected[name] for name in ONE_READ_NAMES} | rough
        assert dict(entry_point(y, p, w, rng)) == wanted, entry_point.__name__


@pytest.mark.parametrize("weights", awkward.WEIGHTS)
@pytest.mark.parametrize("data", awkward.DATA)
def test_ranks_and_scaled_errors(data, weights):
    y, p, w = awkward.make(data, weights, 99)
    oracle, (history, _) = Oracle(y, p, w), awkward.DATA[data](np.random.default_rng(1), 50)
    for row in RANK_METRICS:
        if row.weighted or w is None:
            report = fm.evaluate(y, {"a": y, "b": p}, sample_weight=w, metrics=row.name)
            assert row(y, p, w) == row.expect(oracle), row.name
            assert report[row.name]["b"] == row.expect(oracle), row.name
    for row in SCALED_METRICS:
        assert row(y, p, w, y_train=history) == row._replace(parameters=(history,)).expect(oracle)


@pytest.mark.parametrize("name", [r.label for r in (*ROWS, *RANK_METRICS) if not r.streams])
def test_what_cannot_stream_says_so(name):
    with pytest.raises(ValueError, match="cannot be found in one read"):
        fm.Accumulator([name])
    stream = pa.table({"y": [1, 2], "p": [1, 3]}).to_reader()
    with pytest.raises(ValueError, match="cannot be found in one read"):
        fm.evaluate("y", "p", data=stream, metrics=name)
    assert stream.read_all().num_rows == 2


def test_the_range_from_one_read():
    accumulator = fm.Accumulator("nrmse(range)")
    accumulator.update([1, 2], [2, 2])
    accumulator.update([3, 4], [2, 8])
    assert accumulator.result()["nrmse(range)"] == pytest.approx(4.5**0.5 / 3)
    accumulator = fm.Accumulator("nrmse(range)")
    accumulator.update(2**60 + np.arange(4), 2**60 + np.ones(4, int))
    with pytest.raises(ValueError, match="One read cannot give the range"):
        accumulator.result()
