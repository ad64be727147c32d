"""`diagnose` judges the spread of a predicted distribution, and not only its centre."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmetrics as fm
from tests.tasks.simulated_models import autoregressive

KINDS = ["normal", "5 members", "50 members", "quantiles", "uneven quantiles"]


def predict(rng, kind, mean, sd):
    if kind == "normal":
        return fm.Normal(mean, np.full(len(mean), sd))
    if kind.endswith("members"):
        return fm.Ensemble(rng.normal(mean[:, None], sd, (len(mean), int(kind.split()[0]))))
    levels = [0.05, 0.5, 0.95] if kind == "quantiles" else [0.9, 0.5]
    return fm.Quantiles(mean[:, None] + sd * stats.norm.ppf(levels), levels)


def spread_faults(*arguments, **options):
    return [own for own in fm.diagnose(*arguments, **options) if own.kind == "spread"]


@pytest.mark.parametrize(("sd", "word"), [(0.5, "overconfident"), (2, "underconfident")])
@pytest.mark.parametrize("kind", KINDS)
def test_a_wrong_spread_is_a_fault(rng, kind, sd, word):
    mean = rng.normal(100, 15, 3000)
    (finding,) = spread_faults(rng.normal(mean), predict(rng, kind, mean, sd))
    assert finding.is_fault
    assert word in finding.message


@pytest.mark.parametrize(("n", "correlation"), [(50, 0), (3000, 0), (200, 0.99)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_right_spread_is_not(rng, kind, n, correlation):
    mean = rng.normal(100, 15, n)
    truths = (mean + autoregressive(rng, n, correlation) for _ in range(30))
    assert sum(bool(spread_faults(y, predict(rng, kind, mean, 1))) for y in truths) <= 1


def test_right_distributions_of_counts_tie_with_the_truth(rng):
    rate, levels = rng.lognormal(-1, 1, (5000, 1)), [0.1, 0.5, 0.9]
    y = rng.poisson(rate[:, 0])
    assert not spread_faults(y, fm.Quantiles(stats.poisson.ppf(levels, rate), levels))
    assert not spread_faults(y, fm.Ensemble(rng.poisson(rate, (5000, 20))))


def test_the_size_is_the_weighted_coverage_of_the_rows_that_count(rng, tmp_path):
    frame = pd.DataFrame({"y": rng.normal(size=2000), "m": 0.0, "s": 0.4, "w": rng.random(2000)})
    frame.loc[::7, "y"] = frame.loc[::5, "s"] = np.nan
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=300)
    options = {"data": tmp_path / "rows.parquet", "sample_weight": "w", "nan_policy": "omit"}
    (finding,) = spread_faults("y", fm.Normal("m", "s"), **options)
    report = fm.evaluate("y", fm.Normal("m", "s"), metrics="coverage_80", **options)
    assert finding.size == pytest.approx(report["coverage_80"])


def test_the_report_does_not_call_an_overconfident_model_clean(rng, tmp_path):
    mean = rng.normal(100, 15, 1000)
    models = {"sure": predict(rng, "normal", mean, 0.3), "sound": predict(rng, "normal", mean, 1)}
    path = fm.write_html_report(tmp_path / "report.html", rng.normal(mean), models)
    assert path.read_text(encoding="utf-8").count("The model is overconfident") == 1
