"""Every metric of a Report, through every entry point, against the oracle."""

import json

import numpy as np
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._engine.request import KNOWN
from tests import awkward
from tests.metric_table import METRICS
from tests.oracle import Oracle

pytestmark = pytest.mark.kernel

ROWS = [row for row in METRICS if row.in_reports]
NAMES = [row.label for row in ROWS]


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
    accumulators = [fm.Accumulator(NAMES) for _ in range(3)]
    for i, rows in enumerate(
        np.split(rng.permutation(len(y)), np.sort(rng.integers(0, len(y), 20)))
    ):
        accumulators[i % 3].update(y[rows], p[rows], sample_weight=None if w is None else w[rows])
    saved = json.dumps(accumulators[1].to_dict(), allow_nan=False)
    restored = fm.Accumulator.from_dict(json.loads(saved))
    return accumulators[2].merge(restored.merge(accumulators[0])).result()


def streamed(y, p, w, rng):
    table = pa.table({"y": y, "p": p, "w": np.ones(len(y)) if w is None else w})
    return fm.evaluate("y", "p", data=table.to_reader(70), sample_weight="w", metrics=NAMES)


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


ENTRY_POINTS = [direct, among_missing_rows, accumulated, streamed, as_a_group, as_an_output]


def test_the_table_has_every_metric():
    assert sorted(NAMES) == sorted(KNOWN)


@pytest.mark.parametrize("weights", awkward.WEIGHTS)
@pytest.mark.parametrize("data", awkward.DATA)
def test_every_entry_point(data, weights, rng):
    y, p, w = awkward.make(data, weights, 333)
    oracle = Oracle(y, p, w)
    expected = {row.label: row.expect(oracle) for row in ROWS}
    rough = {name: pytest.approx(oracle.score(name), rel=1e-3, abs=0) for name in ("medae", "p90")}
    for entry_point in ENTRY_POINTS:
        is_one_read = entry_point in (accumulated, streamed)
        found = dict(entry_point(y, p, w, rng))
        assert found == (expected | rough if is_one_read else expected), entry_point.__name__
