"""Plans and their states: several models in one pass, every term, and steps in any order."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastmetrics._reducers import statistics
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.states import missing_counts, row_counts, total_weights
from fastmetrics._reducers.statistics import Term, Variable
from fastmetrics._runtime.backend import kernels

pytestmark = pytest.mark.kernel

MEASURED = [
    statistics.mean(Term.ABSOLUTE),
    statistics.variance(Variable.TRUTH),
    statistics.variance(Variable.PREDICTION),
    statistics.largest(Variable.RESIDUAL),
    statistics.COVARIANCE,
]
PLAN = Plan(MEASURED)


def column(array):
    return kernels.Column([[array]])


def read(rows):
    return PLAN._kernel.read(PLAN._kernel.summarise(rows))


def expected(y, p, w):
    """`MEASURED`, for arrays of rows by outputs."""
    y, p = np.broadcast_arrays(y.astype(float), p.astype(float))
    dy, dp = y - np.average(y, 0, w), p - np.average(p, 0, w)
    averages = [np.average(values, 0, w) for values in (abs(y - p), dy**2, dp**2, dy * dp)]
    return [*averages[:3], (y - p)[w > 0].max(0), averages[3]]


@pytest.mark.parametrize("keys", ["none", "shuffled", "sorted"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("n", "n_truths", "n_outputs"),
    [(60, 1, 1), (70_001, 1, 1), (40_001, 3, 3), (40_001, 1, 3), (90, 500, 500)],
)
@pytest.mark.parametrize("dtypes", [("f8", "f8", "f8"), ("f4", "f8", "i8")])
def test_each_model_is_scored_as_if_alone(rng, dtypes, n, n_truths, n_outputs, order, keys):
    y = np.asarray(rng.normal(50, 9, (n, n_truths)), dtypes[0], order)
    models = [np.asarray(y + rng.normal(0, 5, (n, n_outputs)), kind, order) for kind in dtypes]
    w, codes = rng.integers(0, 9, n) / 2, np.arange(n) % (1 if keys == "none" else 3)
    codes = np.sort(codes) if keys == "sorted" else codes
    grouping = {} if keys == "none" else {"codes": column(codes), "n_groups": 3}
    # A model's chunks need not end where the truth's do.
    columns = [column(models[0]), kernels.Column([np.array_split(models[1], 3)]), column(models[2])]
    rows = kernels.Rows(column(y), columns, column(w), **grouping)
    assert (rows.n_models, rows.n_outputs) == (3, 3 * n_outputs)
    found = read(rows).reshape(len(MEASURED), -1, 3, n_outputs)
    for group, model in itertools.product(np.unique(codes), range(3)):
        own = codes == group
        wanted = expected(y[own], models[model][own], w[own])
        np.testing.assert_allclose(found[:, group, model], wanted, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_one_models_exact_integers_do_not_reach_another(is_grouped):
    y = 2**60 + np.arange(5000)
    grouping = {"codes": column(np.arange(5000) % 2), "n_groups": 2} if is_grouped else {}
    models = [column(y + 1), column(np.full(5000, 2.0**60)), column(y - 3)]
    found = read(kernels.Rows(column(y), models, **grouping))[0].mean(0)
    assert list(found) == [1, 2499.5, 3]


def test_a_bad_row_of_any_model_is_found():
    y, bad = np.ones(100_000), np.ones(100_000)
    bad[77_777] = np.inf
    start, stop = PLAN._kernel.summarise(kernels.Rows(column(y), [column(y), column(bad)]))
    assert start <= 77_777 < stop


@pytest.mark.parametrize("shapes", [[], [(5,), (4,)], [(5, 2), (5, 3)], [(5, 3)]])
def test_models_must_fit_the_truth(shapes):
    with pytest.raises(ValueError, match="differ in shape"):
        kernels.Rows(column(np.ones((5, 2))), [column(np.ones(shape)) for shape in shapes])


def test_the_header_has_names():
    y, w = np.array([1, np.nan, 3, 4]), np.array([0.5, 1, 2, 0])
    states = PLAN._kernel.summarise(kernels.Rows(column(y), column(y), column(w), omit=True))
    assert [field(states).item() for field in (row_counts, missing_counts, total_weights)] == [
        2,
        1,
        2.5,
    ]


def test_every_term_has_a_formula_of_its_own():
    y, p = np.array([0.0, 1, 2, 7, 4]), np.array([1.0, 1, 5.3, 2.7, 3.6])
    plan = Plan(statistics.mean(term, 1.5) for term in Term)
    found = plan.try_measure(kernels.Rows(column(y), column(p)))
    assert len(set(found)) == len(Term)


def test_the_order_of_steps_does_not_matter(rng):
    y, p = rng.normal(size=(2, 50_000)) + np.arange(50_000)
    steps = [("COVARIANCE", "TRUTH", 0), ("VARIANCE", "TRUTH", 0), ("VARIANCE", "PREDICTION", 0)]
    for order in itertools.permutations(steps):
        plan = kernels.Plan(order, [("AVERAGE", order.index(steps[0]))], [])
        found = plan.measure(kernels.Rows(column(y), column(p)))
        assert found == pytest.approx([np.cov(y, p, ddof=0)[0, 1]], rel=1e-13)


def test_threads_can_add_to_one_state():
    y, state = np.ones(5000), np.zeros(PLAN.width)
    rows = kernels.Rows(column(y), column(3 * y))
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: PLAN.try_add(rows, state), range(2000)))
    assert row_counts(state) == total_weights(state) == 10**7


USUAL = [
    *(statistics.largest(own) for own in (Variable.TRUTH, Variable.RESIDUAL)),
    *(statistics.variance(own) for own in (Variable.TRUTH, Variable.RESIDUAL)),
    *map(statistics.mean, [Term.SIGNED, Term.ABSOLUTE, Term.SQUARED, Term.TRUTH_SIZE]),
    *map(statistics.mean, [Term.PERCENTAGE, Term.SYMMETRIC_PERCENTAGE]),
    statistics.count(Term.MISSED_ZERO),
]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(700,), (20_003,), (5001, 2)])
def test_the_loop_for_usual_steps_gives_the_bits_of_the_general_loop(rng, shape, dtype):
    y, p = rng.normal(1, 2, (2, *shape)).round(1).astype(dtype)
    rows = kernels.Rows(column(y), column(p), None, False, None, None, 0, 1)

    def measure(wanted):
        plan = Plan(wanted)._kernel
        return plan.read(plan.summarise(rows))

    general = measure([*USUAL, statistics.mean(Term.OVER)])
    everything = list(range(len(USUAL)))
    for chosen in [everything, [2, 3, 4, 5, 6], everything[1:], *([i] for i in everything)]:
        np.testing.assert_array_equal(measure([USUAL[i] for i in chosen]), general[chosen])


@pytest.mark.parametrize("shape", [(301,), (3001,), (301, 2), (301, 3), (7, 40), (301, 40)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_each_of_the_last_rows_counts_once_although_their_tiles_overlap(rng, shape, dtype):
    y, p = rng.normal(size=(2, *shape)).astype(dtype)
    for last in range(1, min(len(y), 40)):
        with_gap = p.copy()
        with_gap[-last] = np.nan
        rows = kernels.Rows(column(y), column(with_gap), None, True, None, None, 0, 1)
        states = PLAN._kernel.summarise(rows)
        assert (row_counts(states) == len(y) - 1).all()
        assert (missing_counts(states) == 1).all()
        weights = (np.arange(len(y)) != len(y) - last).astype(float)
        wanted = expected(y.reshape(len(y), -1), p.reshape(len(y), -1), weights)
        np.testing.assert_allclose(PLAN._kernel.read(states)[:, 0], wanted, rtol=1e-12, atol=1e-14)


def test_errors_of_zero_are_told_from_squares_that_underflow():
    y, p = np.zeros((2, 400, 64))
    p[123, 5] = 1e-200
    plan = Plan([statistics.mean(Term.SQUARED), statistics.variance(Variable.RESIDUAL)])._kernel
    found = plan.read(
        plan.summarise(kernels.Rows(column(y), column(p), None, False, None, None, 0, 1))
    )
    wanted = np.where(np.arange(64) == 5, np.nan, 0)
    np.testing.assert_array_equal(found[:, 0], [wanted, wanted])
