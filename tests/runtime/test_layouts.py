"""The kernels on arrays of any shape, axes and strides, with gaps, masks and weights."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from fastmetrics._data.chunks import Chunk
from fastmetrics._reducers import statistics
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import Term, Variable
from fastmetrics._runtime.backend import kernels
from tests.runtime.test_memory_safety import fenced

pytestmark = pytest.mark.kernel

PLAN = Plan(
    [
        statistics.mean(Term.SQUARED),
        statistics.variance(Variable.TRUTH),
        statistics.variance(Variable.PREDICTION),
        statistics.largest(Variable.RESIDUAL),
        statistics.COVARIANCE,
    ]
)._kernel
MEDIAN = np.array([0.5])


def laid_out(rng, values, style):
    """The same values with their axes in some order in memory, next to an unreadable page."""
    order = rng.permutation(values.ndim) if style == "any" else np.arange(values.ndim)
    steps = rng.choice([1, 1, 2, -1] if style == "any" else [1], values.ndim)
    margins = rng.integers(0, 1 if style == "dense" else 3, values.ndim)
    sizes = np.array(values.shape) * abs(steps) + margins
    memory = fenced(np.zeros(sizes[order], values.dtype), at_end=rng.random() < 0.7)
    view = memory.transpose(np.argsort(order))
    view = view[tuple(slice(m, None) for m in margins)][tuple(slice(None, None, s) for s in steps)]
    view[...] = values
    return view


@dataclass
class Case:
    rows: kernels.Rows
    truth: np.ndarray  # rows by outputs, like the rest
    predictions: list[np.ndarray]
    weights: np.ndarray  # 0 for the cells that do not count
    missing: np.ndarray
    codes: np.ndarray


def random_case(rng, n_groups=1, max_cells=60_000):
    shape = [max_cells + 1]
    while math.prod(shape) > max_cells:
        shape = rng.choice([1, 2, 3, 5, 8, 13, 33, 40, 70, 131, 1100, 9000], rng.integers(1, 5))
    axes, n_row_axes = rng.permutation(len(shape)), int(rng.integers(0, len(shape)) + 1)
    if rng.random() < 0.7:
        axes = [*sorted(axes[:n_row_axes]), *sorted(axes[n_row_axes:])]
    style, dtype = rng.choice(["dense", "dense", "sliced", "any"]), rng.choice(["f4", "f8"])
    n_rows = math.prod(shape[axis] for axis in axes[:n_row_axes])
    gap_share = rng.choice([0, 0, 0.001, 0.1, 0.7])

    def repeating():
        return [size if rng.random() < 0.5 else 1 for size in shape]

    def flat(array):
        return np.broadcast_to(array, shape).transpose(axes).reshape(n_rows, -1).astype(float)

    def column(array):
        """Floats are sometimes masked in place of being NaN."""
        masked = np.isnan(array) if array.dtype.kind == "f" and rng.random() < 0.15 else None
        parts = [array] if masked is None else [np.where(masked, np.inf, array), masked]
        parts = [np.broadcast_to(laid_out(rng, a, style), shape).transpose(axes) for a in parts]
        if all(array.shape[axis] == 1 for axis in axes[n_row_axes:]):
            first_output = (..., *[0] * (len(shape) - n_row_axes))
            parts = [part[first_output] for part in parts]
        return kernels.Column([[Chunk(*parts)]], n_row_axes=n_row_axes)

    def field(own_shape):
        values = rng.normal(280, 2, own_shape).astype(dtype if rng.random() < 0.9 else ">f8")
        values[rng.random(own_shape) < gap_share] = np.nan
        return values

    truth = field(repeating() if rng.random() < 0.2 else shape)
    models = [field(shape) for _ in range(rng.choice([1, 1, 3]))]
    weights = where = skip = None
    if rng.random() < 0.5:
        weights = rng.integers(0, 5, repeating()).astype(rng.choice(["f4", "f8"]))
        weights[rng.random(weights.shape) < gap_share / 4] = np.nan
    if rng.random() < 0.4:
        where = rng.random(repeating()) < 0.7
        for array in (truth, *models, weights):
            if array is not None and array.shape == tuple(shape):
                hidden = ~np.broadcast_to(where, shape)
                array[hidden] = rng.choice([np.nan, np.inf, -np.inf, -1], hidden.sum())
    if gap_share and rng.random() < 0.2:
        skip = rng.random(n_rows) < 0.2

    included = flat(True if where is None else where) > 0
    flat_weights = flat(1 if weights is None else weights)
    missing = np.any([np.isnan(flat(a)) for a in (truth, *models)], 0) | np.isnan(flat_weights)
    if skip is not None:
        missing |= skip[:, None]
    codes = rng.integers(0, n_groups, n_rows)
    if rng.random() < 0.5:
        codes.sort()
    rows = kernels.Rows(
        column(truth),
        [column(model) for model in models],
        None if weights is None else column(weights),
        omit=bool(gap_share),
        skip=skip,
        codes=kernels.Column([[codes]]) if n_groups > 1 else None,
        n_groups=n_groups,
        where=None if where is None else column(where),
    )
    counts = included & ~missing & (flat_weights > 0)
    truth, *predictions = (np.where(counts, flat(a), 0) for a in (truth, *models))
    weights = np.where(counts, flat_weights, 0)
    return Case(rows, truth, predictions, weights, missing & included, codes)


def expected_statistics(y, p, w):
    def average(values):
        with np.errstate(invalid="ignore"):
            # NumPy adds pairwise, and so accurately, only along a contiguous axis.
            terms = np.asfortranarray(w * values.astype(np.longdouble))
            return (terms.sum(0) / w.sum(0)).astype(float)

    dy, dp = y - average(y), p - average(p)
    largest = np.where(w.any(0), np.max(y - p, 0, where=w > 0, initial=-np.inf), np.nan)
    return [average((y - p) ** 2), average(dy**2), average(dp**2), largest, average(dy * dp)]


@pytest.mark.parametrize(("seed", "n_groups"), list(enumerate([1] * 12 + [3] * 4)))
def test_each_output_is_summarised_on_its_own_rows(seed, n_groups):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        case = random_case(rng, n_groups)
        states = PLAN.summarise(case.rows)
        found = PLAN.read(states).reshape(5, n_groups, len(case.predictions), -1)
        states = states.reshape(*found.shape[1:], -1)
        for group in range(n_groups):
            own = case.codes == group
            for model, prediction in enumerate(case.predictions):
                n_rows, n_missing = states[group, model, :, :2].T
                np.testing.assert_array_equal(n_rows, (case.weights[own] > 0).sum(0))
                np.testing.assert_array_equal(n_missing, case.missing[own].sum(0))
                expected = expected_statistics(case.truth[own], prediction[own], case.weights[own])
                np.testing.assert_allclose(found[:, group, model], expected, 1e-12, 1e-13)


@pytest.mark.parametrize("seed", range(4))
def test_every_kernel_sees_the_same_errors(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        case = random_case(rng, max_cells=12_000)
        rows, n_rows = case.rows, case.rows.n_rows
        medians = kernels.midpoint(kernels.select_errors(rows, False, MEDIAN, 0))
        ends = np.tile([-1.0, 1.0], (rows.n_outputs, 1, 1))
        brackets = kernels.collect_brackets(rows, 0, n_rows, False, ends, 1 << 30)
        table = kernels.BinTable(45, 1 << 22)
        assert table.add_errors(rows, 0, n_rows, True)
        cells, _, bin_weights, _ = table.bins()
        for output in map(int, rng.integers(0, rows.n_outputs, 4)):
            model, own = divmod(output, case.truth.shape[1])
            counts = case.weights[:, own] > 0
            errors = (case.truth - case.predictions[model])[counts, own]
            weights = case.weights[counts, own]
            listed, listed_weights, _ = kernels.list_errors(rows, 0, n_rows, False, output)
            np.testing.assert_array_equal(listed[0], errors)
            np.testing.assert_array_equal(1 if listed_weights is None else listed_weights, weights)
            median = np.median(errors.repeat(weights.astype(int))) if len(errors) else np.nan
            np.testing.assert_array_equal(medians[output], median)
            assert brackets[output][1].sum() == weights.sum() == bin_weights[cells == output].sum()
            buckets, sorted_errors = kernels.Buckets(rows, output, False), np.empty(len(errors))
            assert buckets.count(0, n_rows) == len(errors)
            room = None if listed_weights is None else np.empty(len(errors))
            assert buckets.scatter(0, n_rows, np.zeros(1, np.int64), sorted_errors, room)
            np.testing.assert_array_equal(sorted_errors, errors)


@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "i8", "u1"])
def test_a_column_reads_any_axes_in_c_order(rng, dtype):
    for _ in range(40):
        values = rng.integers(0, 99, rng.integers(1, 7, rng.integers(1, 6))).astype(dtype)
        missing = rng.random(values.shape) < rng.choice([0, 0.1])
        n_row_axes = int(rng.integers(0, values.ndim + 1))
        chunk = Chunk(laid_out(rng, values, "any"), laid_out(rng, missing, "any"))
        column = kernels.Column([[chunk, chunk]], n_row_axes=n_row_axes)
        flat = np.where(missing, np.nan, values).reshape(math.prod(values.shape[:n_row_axes]), -1)
        flat = np.concatenate([flat, flat])
        start, stop = sorted(rng.integers(0, len(flat) + 1, 2))
        np.testing.assert_array_equal(column.read(start, stop), flat[start:stop].T)
        taken = rng.integers(0, len(flat), 9)
        np.testing.assert_array_equal(column.take(taken)[0], flat[taken].T)
        flags = np.zeros(len(flat), np.uint8)
        column.flag_missing(0, len(flat), flags)
        np.testing.assert_array_equal(flags, np.isnan(flat).any(axis=1))


@pytest.mark.parametrize("shape", [(9000, 1), (300, 7), (70, 100)])
@pytest.mark.parametrize(
    "bad",
    [
        *((np.inf, 1, 1), (np.inf, np.inf, 1), (np.nan, -np.inf, 1), (np.inf, np.nan, 1)),
        *((np.inf, 1, np.nan), (1, np.inf, 0), (np.nan, 1, -1), (1, np.nan, np.inf)),
        (1e308, -1e308, 1),
    ],
)
def test_a_bad_value_is_refused_even_in_a_missing_cell_unless_it_is_excluded(rng, shape, bad):
    arrays = rng.uniform(1, 2, (3, *shape))
    cell = tuple(rng.integers(0, shape))
    arrays[:, *cell] = bad
    y, p, w = (kernels.Column([[array]]) for array in arrays)
    assert isinstance(PLAN.summarise(kernels.Rows(y, p, w, omit=True)), tuple)
    assert isinstance(PLAN.summarise(kernels.Rows(y, [y, p], w, omit=True)), tuple)
    where = np.ones(shape, bool)
    where[cell] = False
    states = PLAN.summarise(kernels.Rows(y, p, w, where=kernels.Column([[where]])))
    np.testing.assert_array_equal(states[0, :, 0], where.sum(0))


def test_a_mask_does_not_hide_a_gap_that_should_be_refused():
    values, where = np.ones((100, 100)), kernels.Column([[np.arange(100) > 0]])
    values[50, 50] = np.nan
    column = kernels.Column([[values]])
    assert isinstance(PLAN.summarise(kernels.Rows(column, column, where=where)), tuple)


def test_the_gaps_of_a_column_that_is_not_scored_are_shared(rng):
    y, p, other = rng.normal(size=(3, 200, 50))
    other[rng.random(other.shape) < 0.1] = np.nan
    y, p, gaps = (kernels.Column([[array]]) for array in (y, p, other))
    rows = kernels.Rows(y, p, omit=True, gaps_of=[gaps])
    np.testing.assert_array_equal(PLAN.summarise(rows)[0, :, 1], np.isnan(other).sum(0))
    with pytest.raises(ValueError, match="different rows"):
        kernels.list_errors(rows, 0, 200, False)


@pytest.mark.parametrize("weight", [5e-324, 1e-320, 1e-310])
def test_subnormal_weights_give_the_quantiles_of_equal_weights(rng, weight):
    levels = np.array([0.1, 0.25, 0.5, 0.77])
    for n in (3, 8, 50, 1001):
        values, bounds = rng.normal(size=n), np.array([0, n])
        found = kernels.select_quantiles(values, np.full(n, weight), bounds, levels, 1e-15)
        expected = np.quantile(values, levels, method="averaged_inverted_cdf")
        np.testing.assert_allclose(kernels.midpoint(found)[0], expected)


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
@pytest.mark.parametrize("gap_share", [1e-5, 0.3])
def test_large_fields_are_accurate_and_alike_on_any_threads(rng, threads, axes, gap_share):
    """Rare gaps make a worker switch between sweeps with and without lane masks."""
    y, p = rng.normal(280, 0.01, (2, 37, 43, 301)).astype("f4")
    y[rng.random(y.shape) < gap_share] = np.nan
    y[:, 5], p[:, 6], y[:9, 7] = np.nan, 280, np.nan  # land, a constant, and a late start
    order = [*axes, *(axis for axis in range(3) if axis not in axes)]
    y, p = y.transpose(order), p.transpose(order)
    rows = kernels.Rows(*(kernels.Column([[a]], n_row_axes=len(axes)) for a in (y, p)), omit=True)
    results = []
    for n_threads in (1, 2, 5):
        threads(n_threads)
        results.append(PLAN.summarise(rows))
    np.testing.assert_array_equal(results[1:], results[:-1])
    counts = ~np.isnan(y.reshape(rows.n_rows, -1))
    y, p = (np.where(counts, a.reshape(counts.shape), 0).astype(float) for a in (y, p))
    expected = expected_statistics(y, p, counts)
    np.testing.assert_allclose(PLAN.read(results[0])[:, 0], expected, 1e-13, 1e-18)


@pytest.mark.parametrize("shape", [(9001, 1), (500, 3), (301, 70)])
def test_a_gap_does_not_disturb_terms_with_logarithms(rng, shape):
    y, p = rng.uniform(1, 9, (2, *shape))
    gaps = rng.random(shape) < 0.1
    y[gaps], p[gaps] = np.nan, rng.choice([-5, 2, 1e300], gaps.sum())
    plan = Plan([statistics.mean(Term.SQUARED_LOG)])._kernel
    states = plan.summarise(kernels.Rows(kernels.Column([[y]]), kernels.Column([[p]]), omit=True))
    expected = np.nanmean(np.log((1 + y) / (1 + p)) ** 2, axis=0)
    np.testing.assert_allclose(plan.read(states)[0, 0], expected, 1e-13)


def test_many_outputs_are_split_among_tasks_within_groups(rng):
    y, p = rng.normal(size=(2, 60, 3000))
    codes = rng.integers(0, 3, 60)
    truth, first, keys = (kernels.Column([[array]]) for array in (y, p, codes))
    rows = kernels.Rows(truth, [first, truth], codes=keys, n_groups=3)
    found = PLAN.read(PLAN.summarise(rows))[0].reshape(3, 2, -1)
    expected = [((y - p)[codes == group] ** 2).mean(axis=0) for group in range(3)]
    np.testing.assert_allclose(found[:, 0], expected, 1e-13)
    assert not found[:, 1].any()
