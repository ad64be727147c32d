import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import QuantileRegressor

import fastmetrics as fm
from tests.tasks import simulated_models as models

# Each turns predictions and standard normal noise into a truth.
PLANTED = {
    "bias": lambda p, z, rng: p + z - 0.5,
    "slope": lambda p, z, rng: p + z + (p - 100) / 50,
    "heavy_tails": lambda p, z, rng: p + z * np.where(rng.random(len(p)) < 0.03, 12, 1),
    "curvature": lambda p, z, rng: p + z + ((p - 100) ** 2 - 2500 / 3) / 1000,
    "funnel": lambda p, z, rng: p + z * (p - 40) / 50,
    "worse_than_mean": lambda p, z, rng: rng.permutation(p),
}


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
@pytest.mark.parametrize("n", [1000, 300_000])
@pytest.mark.parametrize("kind", PLANTED)
def test_a_planted_fault_is_found_alone(rng, kind, n, scale):
    p = np.sort(rng.uniform(50, 150, n))
    y = PLANTED[kind](p, rng.normal(size=n), rng)
    assert [finding.kind for finding in fm.diagnose(y * scale, p * scale)] == [kind]


def test_targets_near_zero(rng):
    y = rng.uniform(50, 150, 2000) * (rng.random(2000) > 0.05)
    (finding,) = fm.diagnose(y, y + rng.normal(size=2000))
    assert (finding.kind, finding.size) == ("targets_near_zero", np.mean(y == 0))


def test_one_outlier_among_millions_is_found(rng):
    p = rng.uniform(50, 150, 2_000_000)
    y = p + rng.normal(size=len(p))
    y[777] += 5000
    assert [finding.kind for finding in fm.diagnose(y, p)] == ["heavy_tails"]


@pytest.mark.parametrize(("n", "n_runs"), [(3, 20), (100, 300), (5000, 30)])
def test_a_healthy_model_has_no_findings(rng, n, n_runs):
    for _ in range(n_runs):
        p = rng.normal(100, 15, n)
        assert fm.diagnose(p + rng.normal(0, 5, n), p) == []


def test_faults_too_small_to_matter_stay_silent_at_1e8_rows(rng):
    p = rng.uniform(50, 150, 1_000_003)
    y = p + rng.normal(0.03, 1 + p / 1000) + (p - 100) ** 2 / 50_000
    assert fm.diagnose(*(np.tile(values.astype("f4"), 100) for values in (y, p))) == []


def test_degenerate_predictions(rng):
    y = rng.uniform(50, 150, 1000)
    assert fm.diagnose(y, y) == fm.diagnose(y, np.full(1000, y.mean())) == []
    assert [finding.kind for finding in fm.diagnose(y, y + 1)] == ["bias"]
    rounded = y.astype(np.float32)
    assert list(faults(rounded, rounded + np.float32(1.1))) == ["bias"]


def faults(y_true, y_pred, **options):
    return {f.kind: f.size for f in fm.diagnose(y_true, y_pred, **options) if f.is_fault}


def messages(y_true, y_pred, **options):
    return " ".join(map(str, fm.diagnose(y_true, y_pred, **options))).lower()


@pytest.mark.parametrize(("n", "n_runs"), [(50, 100), (1000, 40), (200_000, 1)])
@pytest.mark.parametrize("name", models.RIGHT)
def test_a_right_model_rarely_shows_a_fault(rng, name, n, n_runs):
    alarms = [bool(faults(**models.RIGHT[name](rng, n))) for _ in range(n_runs)]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize("name", models.WRONG)
def test_a_real_fault_is_found(rng, name):
    kind, model = models.WRONG[name]
    assert all(kind in faults(**model(rng, 5000)) for _ in range(5))


def test_only_faults_of_the_model_are_faults():
    kinds = [*PLANTED, "targets_near_zero", "spread", "possible_bias"]
    found = {kind for kind in kinds if fm.Finding(kind, 1, "").is_fault}
    assert found == {"worse_than_mean", "bias", "slope", "curvature", "spread"}


@pytest.mark.parametrize("slope", [2, 1.002, 0.7, -1])
def test_the_slope_and_its_remedy_are_those_of_least_squares(rng, slope):
    p, weights = rng.normal(100, 5, 5000), rng.uniform(0.1, 2, 5000)
    y = 100 + slope * (p - 100) + rng.normal(0, 0.01, 5000)
    (finding,) = (f for f in fm.diagnose(y, p, sample_weight=weights) if f.kind == "slope")
    line = np.polyfit(p, y, 1, w=np.sqrt(weights))
    assert finding.size == pytest.approx(line[0])
    printed = re.search(r"(\S+) \* prediction (. \S+)\.$", finding.message).groups()
    assert [float(text.replace(" ", "")) for text in printed] == pytest.approx(line, rel=5e-3)


def test_halved_premiums_are_a_bias_of_half_the_claims(rng):
    rows = models.tweedie(rng, 200_000, factor=0.5)
    assert faults(**rows)["bias"] == pytest.approx(np.mean(rows["y_pred"] - rows["y_true"]))
    assert re.search(r"add up to (49|50|51)% of", messages(**rows))
    assert "bias" in faults(-rows["y_true"], -rows["y_pred"])
    refunded = rows["y_true"] * rng.choice([1, -0.5], 200_000, p=[0.98, 0.02])
    assert "bias" in faults(refunded, rows["y_pred"])


def test_events_too_rare_for_the_sample_are_counted_in_all_rows(rng):
    assert "bias" in faults(**models.poisson(rng, 1_000_000, mean=2e-4, factor=0.5))


def test_events_that_never_happen():
    assert "bias" in faults(np.zeros(1000), np.linspace(0.2, 0.4, 1000))
    assert faults(np.zeros(1000), np.linspace(0.0002, 0.0004, 1000)) == {}


@pytest.mark.parametrize("key", ["truth", "prediction", "residual", "error"])
def test_sorting_the_rows_hides_no_fault(rng, key):
    y, p = models.gaussian(rng, 2000, lambda p: 1.15 * p - 13).values()
    keys = {"truth": y, "prediction": p, "residual": y - p, "error": -np.abs(y - p)}
    order = np.argsort(keys[key])
    assert faults(y[order], p[order]) == pytest.approx(faults(y, p))
    assert list(faults(y, p)) == ["bias", "slope"]


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_smooth_curve_is_not_taken_for_dependence(rng, noise):
    p = np.linspace(1, 10, 5000)
    assert "curvature" in faults(p**2 / 8 + rng.normal(0, noise, 5000), p)


def test_weights_decide_which_rows_matter(rng):
    y, p = models.gaussian(rng, 4000).values()
    is_spoilt = rng.random(4000) < 0.3
    y[is_spoilt] += 10
    assert "bias" in faults(y, p)
    assert faults(y, p, sample_weight=np.where(is_spoilt, 1e-3, 1)) == {}
    assert fm.diagnose(y, p, sample_weight=~is_spoilt) == []
    assert faults(y, p, sample_weight=np.full(4000, 1e-9)) == pytest.approx(faults(y, p))


def test_a_few_heavy_weights_among_many_rows_make_no_bias(rng):
    for _ in range(5):
        y, p = models.gaussian(rng, 500_000).values()
        weights = np.ones(len(y))
        weights[rng.integers(len(y), size=3)] = 1e5
        assert faults(y, p, sample_weight=weights) == {}


def test_a_quantile_model_is_judged_as_one(rng):
    rows = models.gaussian_quantile(rng, 5000, lambda p: p)
    y, p = rows["y_true"], rows["y_pred"]
    assert (faults(y, p, quantile=0.9), list(faults(y, p))) == ({}, ["bias"])
    assert faults(y, p - 3, quantile=0.9) == {"bias": pytest.approx(-3, abs=0.3)}
    assert f"too low: {np.mean(y > p - 3):.1%} of" in messages(y, p - 3, quantile=0.9)
    assert f"too high: {np.mean(y < p + 3):.1%} of" in messages(y, p + 3, quantile=0.9)


def test_the_slope_of_a_quantile_is_that_of_quantile_regression(rng):
    p = rng.uniform(1, 10, 1000)
    y = 20 + rng.exponential(p)
    regression = QuantileRegressor(quantile=0.9, alpha=0).fit(p[:, None], y)
    found = faults(y, p + 28, quantile=0.9)
    assert found["slope"] == pytest.approx(regression.coef_[0], rel=0.01)
    assert "curvature" not in found


def with_zero_predictions(rng, n):
    y, p = models.poisson(rng, n, mean=1).values()
    return models.rows(np.append(y, 0), np.append(p, 0))


def with_a_refund(rng, n):
    y, p = models.gamma(rng, n).values()
    return models.rows(np.append(y, -1), np.append(p, 1))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (models.poisson, {"poisson"}),
        (models.tweedie, {"tweedie"}),
        (models.gamma, {"gamma"}),
        (models.bernoulli, {"brier"}),
        (with_zero_predictions, set()),
        (with_a_refund, set()),
        (models.RIGHT["0.9 quantile of counts"], {"pinball"}),
    ],
)
def test_advice_is_possible_and_rewards_the_right_model(rng, model, expected):
    words = set(re.findall("[a-z]+", messages(**model(rng, 5000))))
    scores = {"poisson", "tweedie", "gamma", "brier", "pinball", "mae", "wape", "mase", "median"}
    assert "predictions" in words
    assert words & {*scores, "log", "rmsle"} == expected


def test_absolute_errors_are_advised_where_the_mean_is_the_median(rng):
    p = rng.uniform(50, 150, 5000)
    assert "report mae" in messages(p + rng.standard_t(2, 5000), p)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(("widest", "narrowest"), [(4, 3), (0, 1), (2, 4)])
def test_a_funnel_says_where_it_is_wide_and_narrow(rng, widest, narrowest, offset):
    spreads = np.full(5, 0.02)
    spreads[[widest, narrowest]] = 0.04, 0.01
    p = rng.integers(0, 5, 5000)
    text = messages(offset + p + rng.normal(0, spreads[p]), offset + p)
    assert f"near {offset + widest:,.0f} as near {offset + narrowest:,.0f}," in text


@pytest.mark.parametrize("outliers", [0, 0.01])
def test_a_funnels_size_is_the_ratio_of_deviations_and_is_steady(rng, outliers):
    p = np.linspace(100, 200, 500)
    deviations = np.repeat([1, 2, 2, 2, 4], 100)
    sizes = []
    for _ in range(60):
        noise = rng.normal(0, deviations) * np.where(rng.random(500) < outliers, 8, 1)
        sizes += [f.size for f in fm.diagnose(p + noise, p) if f.kind == "funnel"]
    assert len(sizes) == 60
    assert np.mean(sizes) == pytest.approx(4, rel=0.05)
    assert np.std(np.log(sizes)) < 0.145  # medians of 100 rows would give 0.165


def test_a_funnel_with_exact_rows_prints_no_ratio(rng):
    p = rng.integers(0, 3, 5000)
    assert "errors hardly vary for predictions near 0," in messages(
        p * rng.gamma(9, 1 / 9, 5000), p
    )


@pytest.mark.parametrize(("n", "tolerance"), [(30_000, 1e-9), (200_000, 0.1)])
def test_every_source_gives_the_same_findings(rng, tmp_path, n, tolerance):
    y, p, weights = models.exposures(rng, n, factor=0.5).values()
    y[::100] = np.nan
    frame = pd.DataFrame({"y": y, "p": p, "w": weights})
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=7000)
    frame.to_csv(tmp_path / "rows.csv")
    expected = {f.kind: f.size for f in fm.diagnose(y, p, sample_weight=weights, nan_policy="omit")}
    assert {"bias", "slope", "funnel"} < set(expected)
    stream = pa.table(frame).to_reader(2000)
    for data in (frame, *tmp_path.iterdir(), dd.from_pandas(frame, npartitions=11), stream):
        findings = fm.diagnose("y", "p", data=data, sample_weight="w", nan_policy="omit")
        found = {finding.kind: finding.size for finding in findings}
        assert found == pytest.approx(expected, rel=tolerance)
        assert found["slope"] == pytest.approx(expected["slope"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (models.rows([1], [1], quantile=90), "'quantile' parameter of diagnose"),
        (models.rows([1], [1], quantile=1), "'quantile' parameter of diagnose"),
        (models.rows([1, 2], [1, np.nan]), "y_pred at row 1"),
        (models.rows([1], [np.nan], nan_policy="omit"), "No rows are left"),
        (models.rows([1], [2], sample_weight=[-1]), "Negative values"),
        (models.rows([[1, 2]], [[1, 2]]), "Multioutput not supported in diagnose"),
        (models.rows("y", "p", data=pa.table({"y": [1], "p": [1]})[:0].to_reader()), "0 sample"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        fm.diagnose(**arguments)


def test_published_predictions(reference):
    assert fm.diagnose("solubility", "prediction", data=reference / "solubility_test.csv") == []
    # A year of hourly loads. Its errors last for days, and only shuffling makes them a fault.
    loads = pd.read_csv(reference / "entsoe_quoted_na.csv").iloc[:, [2, 1]].dropna()
    assert faults(*loads.to_numpy().T) == {}
    assert list(faults(*loads.sample(frac=1, random_state=0).to_numpy().T)) == ["bias", "slope"]
    # This baseline's 80% interval holds every one of its 128 truths.
    deaths = pd.read_csv(reference / "covid_deaths_quantiles.csv")
    baseline = deaths[deaths["model"] == "EuroCOVIDhub-baseline"]
    for quantile, sign in [(0.1, -1), (0.9, 1)]:
        assert (
            faults("observed", f"q{quantile}", data=baseline, quantile=quantile)["bias"] * sign > 0
        )
