"""Dependence between rows may excuse a small effect, but never a gross one."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import KFold, cross_val_predict
from statsmodels.datasets import co2, randhie

import fastmetrics as fm
from tests.tasks import simulated_models as models


def faults(y_true, y_pred, **options):
    return {f.kind: f for f in fm.diagnose(y_true, y_pred, **options) if f.is_fault}


@pytest.fixture(scope="module")
def carbon():
    """Eight years of weekly CO2 at Mauna Loa, and forecasts of them from the years before."""
    series = co2.load_pandas().data["co2"].dropna()
    days, y = (series.index - series.index[0]).days.to_numpy(), series.to_numpy()
    forecasts = {
        "last value": np.full(425, y[1799]),
        "recent level": np.full(425, y[1799] + 1),  # as trees that are fitted on time give
        "line": np.polyval(np.polyfit(days[:1800], y[:1800], 1), days[1800:]),
    }
    return y[1800:], forecasts


@pytest.mark.parametrize("quantile", [None, 0.5])
@pytest.mark.parametrize("offset", [0, -10, -30, 30])
@pytest.mark.parametrize("name", ["last value", "recent level", "line"])
def test_a_forecast_that_misses_the_level_is_biased(carbon, name, offset, quantile):
    y, forecasts = carbon
    p = forecasts[name] + offset
    found = faults(y, p, quantile=quantile)
    average = np.mean if quantile is None else np.median
    assert found["bias"].size == pytest.approx(average(p - y))
    assert ("worse_than_mean" in found) == (quantile is None and np.mean((y - p) ** 2) > y.var())


@pytest.mark.parametrize("quantile", [None, 0.5])
@pytest.mark.parametrize("factor", [0.4, 3, -1])
def test_a_forecast_that_misses_the_trend_has_a_wrong_slope(carbon, factor, quantile):
    y, forecasts = carbon
    p = y.mean() + factor * (forecasts["line"] - forecasts["line"].mean())
    assert "slope" in faults(y, p, quantile=quantile)


@pytest.mark.parametrize("quantile", [None, 0.5])
def test_what_slow_noise_could_explain_is_named_but_is_no_fault(rng, quantile):
    p, walk = rng.normal(100, 15, 400), rng.normal(size=400).cumsum()
    y = p + 3 + (walk - walk.mean()) / walk.std()
    found = {f.kind: f for f in fm.diagnose(y, p, quantile=quantile)}
    assert found["possible_bias"].size == pytest.approx(-3, abs=0.5)
    assert "may be chance" in found["possible_bias"].message
    assert faults(y, p, quantile=quantile) == {}


def test_visits_in_the_order_of_their_sites_and_patients():
    visits = randhie.load_pandas()
    model = PoissonRegressor(alpha=1e-4, solver="newton-cholesky")
    folds = KFold(5, shuffle=True, random_state=0)
    y = visits.endog.to_numpy()
    p = cross_val_predict(model, visits.exog, y, cv=folds)
    assert faults(y, p) == {}
    assert all("bias" in faults(y, factor * p) for factor in (0.6, 0.8, 1.25))


@pytest.mark.parametrize("n", [100, 2000, 200_000])
@pytest.mark.parametrize("shape", ["drift", "offset of a random walk"])
def test_a_fault_does_not_widen_its_own_allowance(rng, shape, n):
    y, p = models.gaussian(rng, n).values()
    if shape == "drift":
        y += np.linspace(0, 40, n)
    else:
        walk = rng.normal(size=n).cumsum()
        y = p + 10 + (walk - walk.mean()) / walk.std()
    assert "bias" in faults(y, p)


def test_a_level_that_shifts_halfway_is_a_bias(rng):
    y, p = models.gaussian(rng, 5000).values()
    y[2500:] += 50
    assert "bias" in faults(y, p)


@pytest.mark.parametrize(
    ("correlation", "n"), [(0.9, 100), (0.9, 300), (0.95, 400), (0.99, 400), (0.99, 2000)]
)
@pytest.mark.parametrize("rise", [0, 40])
def test_slow_noise_about_a_right_forecast_is_rarely_a_fault(rng, rise, correlation, n):
    p = np.linspace(100, 100 + rise, n)
    truths = (p + 5 * models.autoregressive(rng, n, correlation) for _ in range(150))
    assert np.mean([bool(faults(y, p)) for y in truths]) <= 0.05


@pytest.mark.parametrize("quantile", [None, 0.5])
def test_nor_is_noise_whose_memory_is_longer_than_the_rows(rng, quantile):
    p = np.full(50, 100.0)
    truths = (p + 5 * models.autoregressive(rng, 50, 0.99) for _ in range(150))
    assert np.mean([bool(faults(y, p, quantile=quantile)) for y in truths]) <= 0.05


def test_an_r2_of_minus_78_is_a_fault_even_on_a_random_walk(rng):
    walks = rng.normal(size=(20, 400)).cumsum(axis=1)
    found = [faults(y, np.full(400, y.mean() + np.sqrt(78) * y.std())) for y in walks]
    assert sum("worse_than_mean" in own for own in found) >= 15
