"""Random arrays of any shape and layout, and the scores that each of their cells should have."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    y: np.ndarray
    models: dict
    weights: np.ndarray | None
    where: np.ndarray | None
    axis: tuple

    @property
    def kept_shape(self):
        return tuple(n for place, n in enumerate(self.y.shape) if place not in self.axis)

    def options(self):
        return {"sample_weight": self.weights, "where": self.where}

    def cell(self, index):
        """The truth, the predictions and the weights that count in one output, and its gaps."""

        def of_cell(values):
            if values.ndim == 1:
                values = values.reshape(-1, *[1] * (self.y.ndim - 1))
            full = np.broadcast_to(values, self.y.shape)
            last = range(-len(self.axis), 0)
            return np.moveaxis(full, self.axis, last)[index].ravel()

        y, models = of_cell(self.y), {name: of_cell(p) for name, p in self.models.items()}
        weights = np.ones(len(y)) if self.weights is None else of_cell(self.weights)
        takes_part = np.ones(len(y), bool) if self.where is None else of_cell(self.where)
        is_missing = np.isnan([y, weights, *models.values()]).any(axis=0)
        counts = takes_part & ~is_missing & (weights > 0)
        models = {name: p[counts] for name, p in models.items()}
        return y[counts], models, weights[counts], int((takes_part & is_missing).sum())


def laid_out(rng, values):
    """The same values in memory that is transposed, spaced or reversed."""
    order = rng.permutation(values.ndim)
    steps = rng.choice([1, 1, 1, 2, -1], values.ndim)
    room = np.zeros([values.shape[a] * abs(steps[a]) for a in order], values.dtype)
    view = room.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = values
    return view


def repeating_shape(rng, shape):
    if len(shape) == 1 or rng.random() < 0.2:
        return shape[:1]
    return tuple(n if rng.random() < 0.6 else 1 for n in shape)


def random_case(rng, n_reduced=None):
    shape = tuple(rng.choice([1, 2, 3, 4, 7], rng.integers(1, 5), p=[0.1, 0.2, 0.3, 0.2, 0.2]))
    long_axis = rng.integers(len(shape))
    shape = tuple(int(n + 12 * (place == long_axis)) for place, n in enumerate(shape))
    others = [place for place in range(len(shape)) if place != long_axis and rng.random() < 0.4]
    axis = (int(long_axis), *others)[:n_reduced]
    dtype = rng.choice([np.float32, np.float64])
    y = (280 + rng.normal(size=shape)).astype(dtype)  # as temperatures are
    models = {name: (y + rng.normal(0.2, 0.5, shape)).astype(dtype) for name in "ab"}
    weights = where = None
    if rng.random() < 0.6:
        weights = laid_out(rng, rng.integers(0, 9, repeating_shape(rng, shape)) / 4)
        weights.flat[0] = 1
    for values in (y, *models.values()):
        values[rng.random(shape) < rng.choice([0, 0.1])] = np.nan
    if rng.random() < 0.6:
        where = laid_out(rng, rng.random(repeating_shape(rng, shape)) < 0.8)
        where.flat[0] = True
        mask = where.reshape(where.shape + (1,) * (len(shape) - where.ndim))
        y[~np.broadcast_to(mask, shape)] = rng.choice([np.inf, -1e30, np.nan])
    models = {name: laid_out(rng, p) for name, p in models.items()}
    return Case(laid_out(rng, y), models, weights, where, axis)


def assert_same_scores(found, expected, rtol=1e-11):
    """Of two reports, by group too."""
    assert (found.n, found.n_missing) == (expected.n, expected.n_missing)
    for name in ("outputs", "groups", "baselines"):
        ours, theirs = getattr(found, name), getattr(expected, name)
        assert list(ours or ()) == list(theirs or ())
        for column, values in (theirs or {}).items():
            if values.dtype.kind == "f":
                np.testing.assert_allclose(ours[column], values, rtol, 1e-11, err_msg=column)
            else:
                np.testing.assert_array_equal(ours[column], values)
    for name, scores in expected.items():
        ours = found[name]
        if isinstance(scores, dict):
            ours, scores = [ours[model] for model in scores], list(scores.values())
        np.testing.assert_allclose(ours, scores, rtol, 1e-11, err_msg=name)
