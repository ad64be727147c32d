import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

pytestmark = pytest.mark.kernel

SAVED = Path(__file__).parents[1] / "saved"


def sample_accumulator(accumulator=None):
    """The rows behind saved/accumulator_v1.*, which must open in every later release."""
    accumulator = accumulator or fm.Accumulator(
        ["all", "huber(2)", "tweedie(1.5)", "aoc(5)"], nan_policy="omit"
    )
    days = np.array(["2027-01-01", "2027-01-01", "NaT", "2027-01-02", "2027-01-01"], "M8[D]")
    keys = {"site": ["é", "é", None, "b", "é"], "day": days, "id": [2**60, 2**60, 1, 1, 2**60]}
    y, p = [1, 0, 3, 4, np.nan], [2, 2.5, 2, 8, 1]
    accumulator.update(y, p, sample_weight=[1, 2, 1, 0.5, 1], by=keys)
    return accumulator


@pytest.mark.parametrize(
    "load",
    [
        lambda: fm.Accumulator.from_dict(json.loads((SAVED / "accumulator_v1.json").read_text())),
        lambda: pickle.loads((SAVED / "accumulator_v1.pickle").read_bytes()),
    ],
)
def test_version_1_opens_and_goes_on(load):
    found = sample_accumulator(load()).result()
    expected = sample_accumulator(sample_accumulator()).result()
    assert (found.n, found.n_missing, found["mae"]) == (8, 2, pytest.approx(2))
    assert len(found) == 23
    assert dict(found) == pytest.approx({name: expected[name] for name in found}, rel=1e-13)
    groups = expected.groups.to_pandas()[list(found.groups)]
    pd.testing.assert_frame_equal(found.groups.to_pandas(), groups, rtol=1e-13)


def test_other_json_writers_do_no_harm():
    text = json.dumps(sample_accumulator().to_dict(), sort_keys=True)
    rewritten = json.loads(
        text, parse_float=lambda s: int(float(s)) if s[-2:] == ".0" else float(s)
    )
    assert fm.Accumulator.from_dict(rewritten).to_dict() == json.loads(text)


def test_what_is_not_a_known_state_is_refused():
    saved = fm.Accumulator().to_dict()
    assert fm.Accumulator.from_dict(saved).to_dict() == saved
    with pytest.raises(ValueError, match=r"format version 3.*Upgrade"):
        fm.Accumulator.from_dict(saved | {"version": 3})
    with pytest.raises(ValueError, match="not a saved Accumulator"):
        fm.Accumulator.from_dict({"mae": 1})


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("replacement", [-7, 1e300, "x", [], {}, b"\0"])
def test_any_mutation_is_refused(replacement):
    saved = sample_accumulator().to_dict()
    for *parents, last in list(places(saved))[1::3]:
        mutated = node = copy.deepcopy(saved)
        for key in parents:
            node = node[key]
        if node[last] == replacement:
            continue
        node[last] = replacement
        with pytest.raises(ValueError, match="Accumulator"):
            fm.Accumulator.from_dict(mutated)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_validation_loop(rng, dtype):
    torch = pytest.importorskip("torch")
    dtype = getattr(torch, dtype)
    y = torch.tensor(rng.normal(1000, 8, (5000, 1))).to(dtype)
    p = (y + 4 * torch.tensor(rng.normal(size=(5000, 1)), requires_grad=True)).to(dtype)
    accumulator = fm.Accumulator()
    for batch in zip(y.split(256), p.split(256), strict=True):
        accumulator.update(*batch)
        accumulator.result()
    assert dict(accumulator.result()) == pytest.approx(dict(fm.evaluate(y, p)), rel=1e-12)
    accumulator.reset()
    with pytest.raises(ValueError, match="no rows yet"):
        accumulator.result()


@pytest.mark.parametrize("metrics", ["mse,msle", "mse,msle,medae"])
@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([1, np.nan], {}),
        ([1, -5], {}),
        ([1, 1e200], {}),
        ([1, 2], {"sample_weight": np.array([1.0, -1])}),
        ([1, 2], {"by": [1, 2]}),
        ([[1, 2], [3, 4]], {}),
    ],
)
def test_a_refused_batch_changes_nothing(metrics, y, options):
    accumulator = fm.Accumulator(metrics)
    accumulator.update([1, 2], [2, 2])
    before = accumulator.to_dict()
    with pytest.raises(ValueError, match=r"row 1|range|grouped|output"):
        accumulator.update(np.array(y, float), np.ones(np.shape(y)), **options)
    assert accumulator.to_dict() == before


def test_batches_that_are_harmless_as_part_of_a_whole():
    accumulator = fm.Accumulator("mse", nan_policy="omit")
    accumulator.update([], [])
    accumulator.update([1], [9], sample_weight=[0])
    accumulator.update([np.nan], [9])
    accumulator.update([1e-200], [0])
    accumulator.update([4], [0])
    report = accumulator.result()
    assert (report["mse"], report.n, report.n_missing) == (8, 2, 1)


def test_unlike_accumulators_do_not_merge():
    def filled(*arguments, by=None, **options):
        accumulator = fm.Accumulator(*arguments, **options)
        accumulator.update([1], [2], by=by)
        return accumulator

    for a, b in [
        (filled("mae"), filled("mse")),
        (filled("huber(1)"), filled("huber(2)")),
        (filled(), filled(nan_policy="omit")),
        (filled(), filled(by=[1])),
        (filled(by=[7]), filled(by=["7"])),
    ]:
        with pytest.raises(ValueError, match=r"Cannot merge|one type"):
            a.merge(b)
        assert a.result().n == 1
    assert filled("mae,r2").merge(filled("r2,mae")).result().n == 2


def test_merging_leaves_the_other_alone():
    a, b = fm.Accumulator("mae"), fm.Accumulator("mae")
    b.update([1], [2])
    a.merge(b).merge(a).update(np.ones(1), np.ones(1))
    assert (a.result().n, b.result().n) == (3, 1)


def test_groups_across_batches(rng):
    y, p = rng.random((2, 6000, 2))
    keys = np.array([*"abcdefg", None], object)[np.sort(rng.integers(0, 8, 6000))[::-1]]
    accumulator = fm.Accumulator("r2,p90")
    for rows in np.split(np.arange(6000), 40):
        accumulator.update(y[rows], p[rows], by=keys[rows])
    found = pickle.loads(pickle.dumps(accumulator)).result().groups
    expected = fm.evaluate(y, p, by=keys, metrics="r2,p90").groups
    assert found["group"].tolist() == expected["group"].tolist()
    assert found["r2"] == pytest.approx(expected["r2"], rel=1e-12)
    assert found["p90"] == pytest.approx(expected["p90"], rel=1e-3)


@pytest.mark.parametrize(
    ("batches", "labels"),
    [
        ([[1, 2.5], [1.0, 2.5]], [1, 2.5]),
        ([[2**62 + 1], [0.5], [2**62 + 2]], [0.5, 2**62 + 1, 2**62 + 2]),
        (
            [np.array(["9999-12-31"], "M8[D]"), np.array(["2027-01-02"], "M8[ns]")],
            ["2027-01-02", "9999-12-31"],
        ),
    ],
)
def test_labels_survive_a_change_of_type(batches, labels):
    accumulator = fm.Accumulator("mae")
    for keys in batches:
        accumulator.update(np.ones(len(keys)), np.ones(len(keys)), by=keys)
        accumulator = pickle.loads(pickle.dumps(accumulator))
    assert accumulator.result().groups.to_dict()["group"] == labels


def test_a_key_keeps_the_type_of_its_first_label():
    accumulator = fm.Accumulator("mae")
    accumulator.update([1], [1], by=[None])
    accumulator.update([1], [1], by=[1])
    with pytest.raises(ValueError, match="one type"):
        accumulator.update([1], [1], by=["1"])


def test_the_state_does_not_grow_with_the_rows(rng):
    accumulator, sizes = fm.Accumulator("all"), []
    for _ in range(8):
        accumulator.update(*rng.uniform(1, 2, (2, 200_000)))
        sizes.append(len(accumulator.to_dict()["rows"]["histograms"]["edges"]))
    assert sizes[-1] < 1.5 * sizes[0] < 10_000


def test_updates_from_several_threads():
    accumulator = fm.Accumulator("mae")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: accumulator.update(np.full(9, i), np.zeros(9)), range(4001)))
    assert (accumulator.result().n, accumulator.result()["mae"]) == (9 * 4001, 2000)
