"""Arrays of any shape: axes, masks, weights, missing values and xarray."""

import math
from functools import partial

import numpy as np
import scores.continuous
import xarray as xr

import fastmetrics as fm
from benchmarks.sweep import formulas
from benchmarks.sweep.floors import reading
from benchmarks.sweep.inputs import (
    DISTRIBUTIONS,
    LAYOUTS,
    VARYING,
    describe_shape,
    pick,
    round_weights,
    size_between,
)
from benchmarks.sweep.trial import Contender, Trial

_LEAST_SIZE = 3
_DIMS = ["time", "lat", "lon", "level"]
_IN_SCORES = {
    "mae": scores.continuous.mae,
    "rmse": scores.continuous.rmse,
    "bias": scores.continuous.additive_bias,
}


def _draw_shape(rng, max_values):
    n_values = size_between(rng, 200, max_values)
    shares = rng.dirichlet(np.ones(rng.integers(2, 5)))
    beyond_least = max(n_values / _LEAST_SIZE ** len(shares), 1)
    return tuple(round(_LEAST_SIZE * beyond_least**share) for share in shares)


def _reductions(axis, extra, mask, weights):
    if extra == "weights":
        totals = np.broadcast_to(weights, mask.shape).sum(axis, keepdims=True)
        return formulas.from_mean(lambda own: (own * weights).sum(axis, keepdims=True) / totals)
    if extra == "NaN":
        return formulas.Reductions(partial(np.nanmean, axis=axis), partial(np.nanvar, axis=axis))
    where = {"where": mask} if extra == "mask" else {}
    return formulas.Reductions(*(partial(own, axis=axis, **where) for own in (np.mean, np.var)))


def draw_grid(rng, max_values):
    shape, distribution = _draw_shape(rng, max_values), pick(rng, VARYING)
    n_reduced = rng.integers(1, len(shape) + 1)
    axis = tuple(sorted(rng.choice(len(shape), n_reduced, replace=False).tolist()))
    dtype, layout = pick(rng, ["f4", "f8"]), pick(rng, LAYOUTS)
    extra, library = pick(rng, ["plain", "mask", "weights", "NaN"]), pick(rng, ["NumPy", "xarray"])
    metrics = formulas.pick_metrics(rng, formulas.GENERIC)
    y, p = (DISTRIBUTIONS[distribution](rng, shape).astype(dtype) for _ in range(2))
    mask = rng.random(shape) > 0.05
    if extra == "NaN":
        y[~mask] = np.nan
    y, p, mask = map(LAYOUTS[layout], (y, p, mask))
    weights_shape = [size if own == axis[0] else 1 for own, size in enumerate(shape)]
    weights = round_weights(rng, weights_shape).astype(dtype)

    def in_numpy(y, p, weights):
        of = _reductions(axis, extra, mask, weights)
        return Contender(lambda: [formulas.GENERIC[name](y, p, of) for name in metrics])

    peers = {"NumPy": in_numpy(y, p, weights)}
    arguments = {"y_true": y, "y_pred": p, "axis": axis}
    arguments |= {"mask": {"where": mask}, "weights": {"sample_weight": weights}}.get(extra, {})
    if library == "xarray":
        arguments = _labelled(arguments, shape)
        if extra != "mask" and set(metrics) <= set(_IN_SCORES):
            peers["scores"] = Contender(partial(_in_scores, metrics, **arguments))
    policy, names = "omit" if extra == "NaN" else "raise", formulas.as_ours(metrics)
    return Trial(
        f"{', '.join(metrics)}; {describe_shape(shape)} {dtype} along {axis}, {layout}, {extra}, "
        f"{distribution}, {library}",
        math.prod(shape),
        Contender(
            partial(fm.evaluate, **arguments, metrics=names, nan_policy=policy),
            lambda report: [report[name] for name in metrics],
        ),
        peers,
        partial(reading, y.nbytes + p.nbytes),
        reference=in_numpy(*(own.astype("f8") for own in (y, p, weights))),
    )


def _labelled(arguments, shape):
    dims = _DIMS[: len(shape)]
    coords = {dim: np.arange(size) for dim, size in zip(dims, shape, strict=True)}
    labelled = {"axis": [dims[axis] for axis in arguments["axis"]]}
    for name, values in arguments.items():
        if name == "sample_weight":
            labelled[name] = xr.DataArray(values.ravel(), dims=labelled["axis"][0])
        elif name != "axis":
            labelled[name] = xr.DataArray(values, coords)
    return labelled


def _in_scores(metrics, y_true, y_pred, axis, sample_weight=None):
    options = {"reduce_dims": axis, "weights": sample_weight}
    return [_IN_SCORES[name](y_pred, y_true, **options) for name in metrics]
