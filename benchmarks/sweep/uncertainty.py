"""Intervals, quantiles, ensembles and normal distributions: their scores and their calibration."""

from functools import partial

import numpy as np
import properscoring
import scoringrules
from scipy import special

import fastmetrics as fm
from benchmarks.sweep.floors import reading
from benchmarks.sweep.inputs import LAYOUTS, pick, size_between
from benchmarks.sweep.trial import Contender, Trial

# Each kind has a function that draws its arrays, our prediction, our metric, and the peers.
# A peer takes the truth and the arrays, and gives a score for each row.


def _ensemble(rng, centre, width):
    members = centre[:, None] + rng.normal(size=(len(centre), width))

    def by_sorting(y, members):
        factors = ((2 * np.arange(width) + 1 - width) / width**2).astype(members.dtype)
        return np.abs(members - y[:, None]).mean(axis=1) - np.sort(members) @ factors

    peers = {
        "NumPy": by_sorting,
        "properscoring": properscoring.crps_ensemble,
        "scoringrules": partial(scoringrules.crps_ensemble, estimator="qd", backend="numba"),
    }
    return [members], fm.Ensemble, "crps", peers


def _quantiles(rng, centre, width):
    levels = np.arange(1, width + 1) / (width + 1)

    def pinball(y, values):
        errors = y[:, None] - values
        return 2 * np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1)

    peers = {
        "NumPy": pinball,
        "scoringrules": partial(scoringrules.crps_quantile, alpha=levels, backend="numba"),
    }
    values = centre[:, None] + special.ndtri(levels)
    return [values], partial(fm.Quantiles, levels=levels), "crps", peers


def _normal(rng, centre, width):
    peers = {"properscoring": properscoring.crps_gaussian, "scoringrules": scoringrules.crps_normal}
    return [centre, rng.uniform(0.5, 2, len(centre))], fm.Normal, "crps", peers


def _interval(rng, centre, width):
    def winkler(y, lower, upper):
        return upper - lower + 10 * np.maximum(np.maximum(lower - y, y - upper), 0)

    peers = {
        "NumPy": winkler,
        "scoringrules": partial(scoringrules.interval_score, alpha=0.2, backend="numba"),
    }
    return [centre - 1, centre + 1], fm.Interval, "interval_score_80", peers


_KINDS = {"Ensemble": _ensemble, "Quantiles": _quantiles, "Normal": _normal, "Interval": _interval}


def _draw(rng, max_values, kinds):
    kind, dtype, layout = pick(rng, kinds), pick(rng, ["f8", "f4"]), pick(rng, LAYOUTS)
    width = size_between(rng, 3, 200 if kind == "Ensemble" else 99)
    if kind not in ("Ensemble", "Quantiles"):
        width = 2
    n = size_between(rng, 20, max_values / width)
    centre = rng.normal(10, 3, n)
    arrays, *rest = _KINDS[kind](rng, centre, width)
    y, *arrays = (LAYOUTS[layout](own.astype(dtype)) for own in (rng.normal(centre), *arrays))
    return f"{kind}, {n:,} x {width} {dtype}, {layout}", n * width, y, arrays, *rest


def draw_score(rng, max_values):
    label, n_values, y, arrays, make_prediction, metric, peers = _draw(rng, max_values, _KINDS)
    prediction = make_prediction(*arrays)
    interfaces = ["evaluate", "by group", "weighted", "Accumulator"]
    interface = pick(rng, [*interfaces, "crps"] if metric == "crps" else interfaces)
    report, average = partial(fm.evaluate, y, prediction, metrics=metric), np.mean
    ours = Contender(report, lambda found: found[metric])
    if interface == "crps":
        ours = Contender(partial(fm.crps, y, prediction))
    elif interface == "weighted":
        weights = rng.uniform(0.1, 2, len(y))
        ours = ours._replace(call=partial(report, sample_weight=weights))
        average = partial(np.average, weights=weights)
    elif interface == "by group":
        key = rng.permutation(len(y)) % size_between(rng, 2, min(len(y) / 5, 1e4))
        ours = ours._replace(call=lambda: report(by=key).groups)
        average = partial(_means_by_group, key)
    elif interface == "Accumulator":
        ours = ours._replace(call=partial(_accumulate, metric, y, prediction))

    def averaged(peer, *inputs):
        return Contender(lambda: average(peer(*inputs)))

    return Trial(
        f"{label}, {interface}",
        n_values,
        ours,
        {name: averaged(peer, y, *arrays) for name, peer in peers.items()},
        partial(reading, sum(own.nbytes for own in (y, *arrays))),
        reference=averaged(next(iter(peers.values())), *(own.astype("f8") for own in (y, *arrays))),
    )


def _means_by_group(key, values):
    return np.bincount(key, values) / np.bincount(key)


def _accumulate(metric, y, prediction):
    accumulator = fm.Accumulator(metric)
    accumulator.update(y, prediction)
    return accumulator.result()


def _rank_histogram(y, members):
    n_below, n_tied = ((own(members, y[:, None])).sum(axis=1) for own in (np.less, np.equal))
    counts = np.bincount(n_below + n_tied // 2, minlength=members.shape[1] + 1)
    return counts.cumsum()[:-1] / len(y)


def _normal_shares(y, mean, sd):
    z = (y - mean) / sd
    return [np.count_nonzero(z <= edge) / len(y) for edge in special.ndtri(np.arange(1, 20) / 20)]


def _means_by_decile(y, p):
    return _means_by_group(np.quantile(p, np.arange(1, 10) / 10).searchsorted(p), y)


_CALIBRATIONS = {
    "Ensemble": _rank_histogram,
    "Quantiles": lambda y, values: (y[:, None] <= values).mean(axis=0),
    "Normal": _normal_shares,
    "Interval": lambda y, *bounds: [np.count_nonzero(y <= bound) / len(y) for bound in bounds],
}


def draw_calibration(rng, max_values):
    kind = pick(rng, [*_CALIBRATIONS, "point"])
    if kind == "point":
        n_values = 10 * size_between(rng, 10, max_values / 10)
        y, prediction = rng.normal(size=(2, n_values))
        label, arrays, column = f"point, {n_values:,} f8", [prediction], "mean_true"
    else:
        label, n_values, y, arrays, make_prediction, *_ = _draw(rng, max_values, [kind])
        prediction, column = make_prediction(*arrays), "share"
    return Trial(
        label,
        n_values,
        Contender(partial(fm.calibration, y, prediction), lambda table: table[column]),
        {"NumPy": Contender(partial(_CALIBRATIONS.get(kind, _means_by_decile), y, *arrays))},
        partial(reading, sum(own.nbytes for own in (y, *arrays))),
        # In float32 the peer rounds a few rows to the other side of a quantile, or ties them.
        tolerance=1e-4 if y.dtype == "f4" else 1e-8,
    )
