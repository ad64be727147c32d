"""One row for each metric: its public function, its oracle, and its promised accuracy."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pytest

import fastmetrics as fm

SUM, RATIO, DEVIANCE = 1e-13, 1e-12, 1e-10
ONE_MINUS_A_RATIO = {
    *("r2", "adjusted_r2", "r2_zero", "explained_variance", "nse"),
    *("d2_absolute_error", "d2_pinball", "d2_tweedie"),
}
SUMS_OF_BOTH_SIGNS = {"bias", "pearson", "ccc", "spearman", "kendall", "gini"}


class Row(NamedTuple):
    name: str  # of the oracle's method and, if `in_reports`, of the metric in a Report
    function: Callable
    rtol: float = SUM
    parameters: tuple = ()
    weighted: bool = True
    multioutput: bool = True
    in_reports: bool = True
    streams: bool = True

    @property
    def label(self):
        return self.name + "".join(f"({parameter})" for parameter in self.parameters)

    def __call__(self, y, p, w=None, **options):
        return self.function(y, p, **options, **({} if w is None else {"sample_weight": w}))

    def expect(self, oracle):
        value = oracle.score(self.name, *self.parameters)
        if self.name in ONE_MINUS_A_RATIO:
            return pytest.approx(value, rel=0, abs=self.rtol * (1 - value) + 2.0**-52)
        if self.name == "kge":  # no better than the correlation within it
            return pytest.approx(value, rel=0, abs=self.rtol * max(1 - value, 1))
        if self.name in SUMS_OF_BOTH_SIGNS:
            scale = oracle.score("mae") if self.name == "bias" else 1
            return pytest.approx(value, rel=0, abs=self.rtol * scale)
        return pytest.approx(value, rel=self.rtol, abs=0)


def deviance(name, function, *parameters, **options):
    return Row(name, function, DEVIANCE, parameters, multioutput=False, **options)


def only_in_reports(name):
    return lambda y, p, **options: fm.evaluate(y, p, metrics=name, **options)[name]


METRICS = [
    Row("mae", fm.mean_absolute_error),
    Row("mse", fm.mean_squared_error),
    Row("rmse", fm.root_mean_squared_error),
    Row("r2", fm.r2_score, RATIO),
    Row("explained_variance", fm.explained_variance_score, RATIO),
    Row("max_error", fm.max_error, weighted=False, multioutput=False),
    Row("guarded_mape", fm.mean_absolute_percentage_error, in_reports=False),
    Row("medae", fm.median_absolute_error),
    Row("msle", fm.mean_squared_log_error),
    Row("rmsle", fm.root_mean_squared_log_error),
    Row("pinball", partial(fm.mean_pinball_loss, alpha=0.9), parameters=(0.9,)),
    Row("aoc", partial(fm.regression_auc_score, max_tolerance=5), SUM, (5,), multioutput=False),
    Row("d2_pinball", partial(fm.d2_pinball_score, alpha=0.25), RATIO, (0.25,), streams=False),
    Row("d2_absolute_error", fm.d2_absolute_error_score, RATIO, streams=False),
    Row("bias", fm.mean_bias_error),
    Row("wape", fm.weighted_absolute_percentage_error),
    Row("smape", fm.symmetric_mean_absolute_percentage_error),
    Row("huber", partial(fm.mean_huber_loss, delta=2), parameters=(2,)),
    Row("pearson", fm.pearson_correlation, RATIO),
    Row("ccc", fm.concordance_correlation, RATIO),
    Row("p90", partial(fm.absolute_error_quantile, q=0.9)),
    Row("mape", only_in_reports("mape"), multioutput=False),
    Row("rmse_mae_ratio", only_in_reports("rmse_mae_ratio"), multioutput=False),
    Row("mean_true", only_in_reports("mean_true"), multioutput=False),
    Row("mean_pred", only_in_reports("mean_pred"), multioutput=False),
    Row("r2_zero", only_in_reports("r2_zero"), RATIO, multioutput=False),
    Row("nse", only_in_reports("nse"), RATIO, multioutput=False),
    Row("kge", only_in_reports("kge"), RATIO, multioutput=False),
    Row("rroc_aoc", only_in_reports("rroc_aoc"), RATIO, multioutput=False),
    Row(
        "optimal_shift",
        partial(fm.optimal_shift, alpha=0.25),
        SUM,
        (0.25,),
        multioutput=False,
        streams=False,
    ),
    Row("adjusted_r2", partial(fm.adjusted_r2_score, n_features=0), RATIO, (0,)),
    *(
        Row(
            "nrmse",
            partial(fm.normalized_root_mean_squared_error, normalization=kind),
            RATIO,
            (kind,),
        )
        for kind in ("mean", "range", "std")
    ),
    deviance("poisson", fm.mean_poisson_deviance),
    deviance("gamma", fm.mean_gamma_deviance),
    deviance("tweedie", partial(fm.mean_tweedie_deviance, power=1.5), 1.5),
    deviance("d2_tweedie", partial(fm.d2_tweedie_score, power=1), 1, streams=False),
]

# These need all rows at once.
RANK_METRICS = [
    Row("spearman", fm.spearman_correlation, RATIO, streams=False),
    Row("kendall", fm.kendall_tau, RATIO, weighted=False, streams=False),
    Row("gini", fm.gini_score, RATIO, streams=False),
]
# These need a history, which becomes their parameter.
SCALED_METRICS = [
    Row("mase", fm.mean_absolute_scaled_error, RATIO, in_reports=False),
    Row("rmsse", fm.root_mean_squared_scaled_error, RATIO, in_reports=False),
]

every_metric = pytest.mark.parametrize("metric", METRICS, ids=[row.label for row in METRICS])


class DistributionRow(NamedTuple):
    """A metric of predicted distributions, and the kinds of prediction that give it."""

    name: str
    kinds: tuple[str, ...]
    parameters: tuple = ()

    label = Row.label


_WITH_QUANTILES = ("interval", "quantiles", "ensemble", "normal")
DISTRIBUTION_METRICS = [
    DistributionRow("crps", ("quantiles", "ensemble", "normal")),
    DistributionRow("crps_fair", ("ensemble",)),
    DistributionRow("wql", ("quantiles", "ensemble", "normal")),
    DistributionRow("spread_skill", ("ensemble", "normal")),
    DistributionRow("log_score", ("normal",)),
    DistributionRow("coverage_80", _WITH_QUANTILES),
    DistributionRow("width_80", _WITH_QUANTILES),
    DistributionRow("interval_score_80", _WITH_QUANTILES),
    DistributionRow("pinball", _WITH_QUANTILES, (0.9,)),
    DistributionRow("mae", ("quantiles", "ensemble", "normal")),
]
