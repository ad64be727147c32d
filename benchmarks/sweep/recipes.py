"""What a user would write without fastmetrics, with no checks of the input."""

import numpy as np
from scipy import stats


def _huber(y, p):
    size = np.abs(y - p)
    return np.where(size <= 1, size**2 / 2, size - 0.5).mean()


def _concordance(y, p):
    (y_variance, covariance), (_, p_variance) = np.cov(y, p, ddof=0)
    return 2 * covariance / (y_variance + p_variance + (y.mean() - p.mean()) ** 2)


def _crps(y, quantiles, levels):
    e = y[:, None] - quantiles
    return 2 * np.maximum(levels * e, (levels - 1) * e).mean()


def _rec_curve(y, p):
    tolerance, counts = np.unique(np.abs(y - p), return_counts=True)
    return tolerance, counts.cumsum() / len(y)


def _rroc_curve(y, p):
    shift, counts = np.unique((y - p).astype(float), return_counts=True)
    over = np.append(0, (counts.cumsum()[:-1] * np.diff(shift)).cumsum())
    return over, len(y) * shift - counts @ shift - over, shift


def _gini(y, p):
    centred = y - y.mean()
    return (centred @ stats.rankdata(p)) / (centred @ stats.rankdata(y))


def _mse(y, p):
    return np.square(y - p).mean()


NUMPY = {
    "mean_bias_error": lambda y, p: (p - y).mean(),
    "weighted_absolute_percentage_error": lambda y, p: np.abs(y - p).sum() / np.abs(y).sum(),
    "symmetric_mean_absolute_percentage_error": (
        lambda y, p: 2 * (np.abs(y - p) / (np.abs(y) + np.abs(p))).mean()
    ),
    "mean_absolute_scaled_error": lambda y, p, y_train: (
        np.abs(y - p).mean() / np.abs(np.diff(y_train)).mean()
    ),
    "root_mean_squared_scaled_error": lambda y, p, y_train: np.sqrt(
        _mse(y, p) / _mse(y_train[1:], y_train[:-1])
    ),
    "mean_huber_loss": _huber,
    "adjusted_r2_score": (
        lambda y, p, n_features: 1 - _mse(y, p) / y.var() * (len(y) - 1) / (len(y) - n_features - 1)
    ),
    "normalized_root_mean_squared_error": lambda y, p, normalization: np.sqrt(_mse(y, p)) / y.std(),
    "pearson_correlation": lambda y, p: np.corrcoef(y, p)[0, 1],
    "spearman_correlation": lambda y, p: np.corrcoef(stats.rankdata(y), stats.rankdata(p))[0, 1],
    "kendall_tau": lambda y, p: stats.kendalltau(y, p).statistic,
    "gini_score": _gini,
    "concordance_correlation": _concordance,
    "absolute_error_quantile": lambda y, p, q: np.quantile(
        np.abs(y - p), q, method="averaged_inverted_cdf"
    ),
    "interval_coverage": lambda y, lower, upper: ((lower <= y) & (y <= upper)).mean(),
    "mean_interval_score": lambda y, lower, upper, level: (
        upper - lower + 2 / (1 - level) * np.maximum(np.maximum(lower - y, y - upper), 0)
    ).mean(),
    "quantile_crps": _crps,
    "regression_auc_score": lambda y, p: (size := np.abs(y - p)).mean() / size.max(),
    "rec_curve": _rec_curve,
    "rroc_curve": _rroc_curve,
    "rroc_aoc_score": lambda y, p: (y - p).var() * len(y) ** 2 / 2,
    "optimal_shift": lambda y, p: np.median(y - p),
}

# The arguments and options of the functions that take more than (y, p).
EXTRAS = {
    "mean_absolute_scaled_error": lambda y, p: ((y, p), {"y_train": y}),
    "root_mean_squared_scaled_error": lambda y, p: ((y, p), {"y_train": y}),
    "adjusted_r2_score": lambda y, p: ((y, p), {"n_features": 2}),
    "normalized_root_mean_squared_error": lambda y, p: ((y, p), {"normalization": "std"}),
    "absolute_error_quantile": lambda y, p: ((y, p), {"q": [0.5, 0.9, 0.99]}),
    "interval_coverage": lambda y, p: ((y, p - 5, p + 5), {}),
    "mean_interval_score": lambda y, p: ((y, p - 5, p + 5), {"level": 0.9}),
    "quantile_crps": lambda y, p: (
        (y, np.column_stack([p - 5, p, p + 5])),
        {"levels": np.array([0.1, 0.5, 0.9])},
    ),
}

# Curves may differ in their first and last points, but not in their area.
READERS = {
    "rec_curve": lambda curve: np.sum(curve[0] * np.diff(curve[1], prepend=0)),
    "rroc_curve": lambda curve: np.sum(np.diff(curve[0]) * (curve[1][1:] + curve[1][:-1])),
}
