"""What `compare` concludes by default, on data that is not independent, light-tailed and plain."""

import itertools
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastmetrics as fm
from benchmarks import compare_simulations as simulations
from benchmarks.compare_simulations import Case, autoregressive, lognormal, normal, simulate


def compare_errors(errors, y=None, **options):
    y = np.zeros(len(errors[0])) if y is None else y
    models = {i: y - own for i, own in enumerate(errors)}
    return fm.compare(y, models, **{"n_resamples": 199} | options)


def share_of_runs(n_runs, happens):
    return np.mean([happens(np.random.default_rng(run)) for run in range(n_runs)])


def differ(errors, y=None, **options):
    return compare_errors(errors, y, **options).table["p_value"][1] <= 0.05


def widths(comparison):
    table = comparison.table
    return np.r_[table["high"] - table["low"], (table["diff_high"] - table["diff_low"])[1:]]


class TestDependence:
    @pytest.mark.parametrize(
        "case",
        [
            Case("short series", autoregressive(0.9), 200),
            Case("memory as long as the rows", autoregressive(0.99), 200),
            Case("memory longer than the rows", autoregressive(0.99), 50),
            Case("panel by date", simulations.panel(100), 1030),
            Case("panel of three dates", autoregressive(0.99, 300), 900),
            Case("long series", autoregressive(0.9), 5000),
            Case("season", autoregressive(0.8, 168), 5000),
            Case("long memory", simulations.long_memory(0.3), 5000),
            Case("volatility", simulations.clustered_volatility, 5000),
            Case("users", simulations.users(50), 5000),
            Case("unequal users", simulations.users(50, spread=1.5), 5000),
        ],
        ids=lambda case: case.description,
    )
    def test_equal_models_are_rarely_told_apart(self, case):
        assert simulate(case, 150).significant <= 0.1

    def test_blocks_keep_the_power_to_find_a_real_difference(self):
        def found(rng):
            return differ(autoregressive(0.9)(rng, (2, 5000)) * [[1], [1.2]])

        assert share_of_runs(50, found) >= 0.85

    def test_a_memory_far_shorter_than_a_run_of_many_rows(self, rng):
        """The mean of AR(0.5) terms has three times the variance of independent ones."""
        errors = autoregressive(0.5)(rng, (1, 1_000_000))
        comparison = compare_errors(errors, metric="bias", n_resamples=999)
        assert widths(comparison) == pytest.approx(2 * 1.96 * np.sqrt(3e-6), rel=0.15)

    @pytest.mark.parametrize("dependent", ["scores", "difference"])
    def test_dependence_in_only_the_scores_or_only_the_difference(self, rng, dependent):
        slow, fast = autoregressive(0.95)(rng, (1, 4000))[0], rng.normal(size=4000)
        shared, own = (slow, fast) if dependent == "scores" else (fast, slow)
        errors = [10 + shared, 10 + shared + 0.01 * own]
        auto, rows = (compare_errors(errors, metric="mae", block_size=size) for size in ("auto", 1))
        widened = widths(auto) > 3 * widths(rows)
        assert widened.tolist() == [dependent == "scores"] * 2 + [dependent == "difference"]

    def test_weights_and_omitted_rows(self):
        def alarm(rng):
            errors, weights = autoregressive(0.9)(rng, (2, 5000)), rng.exponential(size=5000)
            errors[0, rng.random(5000) < 0.3] = errors[1, :2000] = np.nan
            return differ(errors, sample_weight=weights, nan_policy="omit")

        assert share_of_runs(100, alarm) <= 0.1

    @pytest.mark.parametrize("n", [300, 9000])
    @pytest.mark.parametrize("key", ["none", "truth", "falling", "prediction", "error", "size"])
    def test_independent_rows_stay_single_however_they_are_sorted(self, rng, key, n):
        y = rng.gamma(2, size=n)
        models = {"a": y + rng.normal(size=n), "b": 1 + y / 2 + rng.normal(size=n) / 9}
        error = y - models["a"]
        keys = {"truth": y, "falling": -y, "prediction": models["b"], "error": error}
        order = np.argsort((keys | {"size": abs(error), "none": np.arange(n)})[key])
        models = {name: p[order] for name, p in models.items()} | {"flat": np.full(n, 2)}
        auto, rows = (
            fm.compare(y[order], models, block_size=size, n_resamples=99) for size in ("auto", 1)
        )
        assert auto.table == rows.table

    @pytest.mark.parametrize("n", [200, 20_000])
    @pytest.mark.parametrize("noise", [0, 3])
    def test_a_trend_does_not_pass_for_sorting(self, rng, noise, n):
        y = np.arange(n) + noise * rng.normal(size=n)
        assert compare_errors(autoregressive(0.9)(rng, (2, n)), y).resampling.unit == "block"

    @pytest.mark.parametrize("n", [100, 200])
    def test_slow_errors_about_a_sorted_truth(self, n):
        y = np.arange(n)
        assert share_of_runs(100, lambda rng: differ(autoregressive(0.99)(rng, (2, n)), y)) <= 0.1

    def test_a_panel_by_date_is_as_uncertain_as_its_series(self, rng):
        errors = simulations.panel(200)(rng, (2, 6000))
        auto = compare_errors(errors, n_resamples=999)
        clustered = compare_errors(errors, n_resamples=999, cluster=np.arange(6000) % 200)
        assert widths(auto) == pytest.approx(widths(clustered), rel=0.5)
        assert "as in a panel" in str(auto)

    def test_a_daily_cycle_is_no_panel(self, rng):
        errors = rng.normal(size=(2, 1440)) * (2 + np.sin(np.arange(1440) * np.pi / 12))
        assert "as in a panel" not in str(compare_errors(errors))

    def test_hourly_grid_load(self, reference):
        frame = pd.read_csv(reference / "entsoe_quoted_na.csv", header=0, names=["t", "p", "y"])
        auto, weeks = (
            widths(fm.compare("y", ["p"], data=frame, nan_policy="omit", block_size=size))
            for size in ("auto", 168)
        )
        # These errors are still correlated from week to week, so somewhat wider is right.
        assert 1 <= auto / weeks <= 1.7

    @pytest.mark.parametrize(
        ("options", "fields", "sentence"),
        [
            ({}, ("block", 8, 50, True), "8 blocks of 50 consecutive rows were resampled, since"),
            ({"block_size": 1}, ("row", 400, 1, False), "Single rows were resampled."),
            ({"block_size": 20}, ("block", 20, 20, False), "20 blocks of 20 consecutive rows"),
            ({"cluster": np.arange(400) % 30}, ("cluster", 30, None, False), "30 clusters were"),
        ],
    )
    def test_the_result_says_what_was_resampled(self, rng, options, fields, sentence):
        comparison = compare_errors(autoregressive(0.95)(rng, (2, 400)), **options)
        names = ("unit", "n_units", "block_size", "is_automatic")
        assert comparison.to_dict()["resampling"] == dict(zip(names, fields, strict=True))
        assert sentence in str(comparison)

    @pytest.mark.parametrize("n", [900, 30_000])
    @pytest.mark.parametrize("kind", ["independent", "series", "sorted", "heavy"])
    def test_batches_do_not_change_the_table(self, rng, tmp_path, kind, n):
        draw = {"series": autoregressive(0.9), "heavy": lognormal(2)}.get(kind, normal)
        y = np.sort(rng.normal(size=n)) if kind == "sorted" else rng.normal(size=n)
        a, b = y / 2 + draw(rng, (2, n))
        table = pa.table({"y": y, "a": np.where(rng.random(n) < 0.05, np.nan, a), "b": b})
        edges = [0, 1, 1, 2, *np.sort(rng.integers(2, n, 6)), n]
        parts = [table[start:stop] for start, stop in itertools.pairwise(edges)]
        for i, part in enumerate(parts):
            part.to_pandas().to_parquet(tmp_path / f"{i:02}.parquet")
        expected, *others = (
            fm.compare("y", ["a", "b"], data=data, metric="r2", n_resamples=99, nan_policy="omit")
            for data in (table, tmp_path, pa.concat_tables(parts).to_reader())
        )
        assert expected.resampling.unit == ("block" if kind == "series" else "row")
        for found in others:
            assert found.resampling == expected.resampling
            pd.testing.assert_frame_equal(
                found.table.to_pandas(), expected.table.to_pandas(), rtol=1e-6, atol=1e-12
            )


class TestDifferences:
    @pytest.mark.parametrize("metric", ["crps", "wql"])
    def test_the_levels_of_quantiles_decide_no_verdict_by_default(self, rng, metric):
        y, zeros = rng.normal(size=200), np.zeros(200)
        three = fm.Quantiles(zeros[:, None] + [-1.28155, 0, 1.28155], [0.1, 0.5, 0.9])
        models = {"three": three, "whole": fm.Normal(zeros, zeros + 1)}
        assert f"{metric} does not rank these models" in str(fm.compare(y, models, metric=metric))
        assert fm.compare(y, models).table["diff"] == pytest.approx(0, abs=1e-4)

    def test_hopeless_models_cost_no_power(self):
        def found(rng):
            return differ(rng.normal(size=(12, 1000)) * np.r_[1, 1.1, [5] * 10][:, None])

        assert share_of_runs(100, found) >= 0.8

    @pytest.mark.parametrize("metric", ["rmse", "r2", "bias"])
    @pytest.mark.parametrize("draw", [normal, simulations.student(3), autoregressive(0.7)])
    def test_intervals_agree_with_p_values(self, rng, metric, draw):
        for _ in range(10):
            errors = draw(rng, (7, 300)) * rng.uniform(1, 1.5, (7, 1)) + rng.normal(0, 0.2, (7, 1))
            comparison = compare_errors(errors, rng.normal(size=300), metric=metric, confidence=0.9)
            pairs = comparison.pairwise()
            excludes_zero = (pairs["diff_low"] > 0) | (pairs["diff_high"] < 0)
            assert (excludes_zero == (pairs["p_value"] <= 0.1)).all()
            assert (
                (pairs["diff_low"] <= pairs["diff"]) & (pairs["diff"] <= pairs["diff_high"])
            ).all()
            assert pairs["p_value"][:6].tolist() == comparison.table["p_value"][1:].tolist()

    @pytest.mark.parametrize(("bias", "own_noise"), [(0.5, 1), (0.02, 0)])
    def test_equal_and_opposite_biases_tie(self, bias, own_noise):
        def alarm(rng):
            errors = rng.normal(size=1000) + own_noise * rng.normal(size=(2, 1000))
            return differ(errors + np.array([[bias], [-bias]]), metric="bias")

        assert share_of_runs(100, alarm) <= 0.1

    def test_biases_differ_by_their_sizes(self, rng):
        table = compare_errors(rng.normal([[0.2], [-0.6]], 1, (2, 1000)), metric="bias").table
        assert table["diff"][1] == abs(table["score"][1]) - abs(table["score"][0])
        assert 0 < table["diff_low"][1] < 0.4 < table["diff_high"][1]

    @pytest.mark.parametrize("metric", ["wape", "r2", "explained_variance"])
    @pytest.mark.parametrize("sales", [[5.0], [5.0, 4.0]])
    def test_a_sale_or_two_decide_nothing(self, metric, sales):
        y = np.r_[np.zeros(199), sales]
        comparison = fm.compare(y, {"a": y * 0.8 + 0.01, "b": y * 0.5 + 0.005}, metric=metric)
        table = comparison.table
        assert table["p_value"][1] > 0.1
        assert (table["diff_low"][1], table["diff_high"][1]) == (-np.inf, np.inf)
        assert "in many resamples" in str(comparison)

    def test_a_model_that_is_often_undefined_leaves_the_others_alone(self, rng):
        y, noise, more = rng.normal(size=(3, 300))
        models = {"a": y + noise, "b": y + 3 * more, "spike": np.arange(300) == 7}
        table = fm.compare(y, models, metric="pearson").table
        assert table["p_value"][1] < 0.01 < 0.3 < table["p_value"][2]
        assert (table["low"][2], table["high"][2]) == (-1, 1)

    @pytest.mark.parametrize(("n_resamples", "text"), [(2000, "<0.0005"), (300, "<0.0034")])
    def test_the_least_p_value_prints_as_a_bound(self, rng, n_resamples, text):
        comparison = compare_errors(rng.normal(0, [[1], [3]], (2, 500)), n_resamples=n_resamples)
        assert comparison.table["p_value"][1] == 1 / (n_resamples + 1)
        assert f" {text} " in str(comparison)
        assert str(comparison.pairwise()).endswith(text)
        assert f"&lt;{text[1:]}" in comparison._repr_html_()


class TestTails:
    @pytest.mark.parametrize(
        "case",
        [
            Case("lognormal", lognormal(2), 1000, np.exp(4)),
            Case("few lognormal", lognormal(2), 200, np.exp(4)),
            Case("very few lognormal", lognormal(2), 30, np.exp(4)),
            Case("lognormal by MAE", lognormal(2), 1000, np.exp(2), "mae"),
            Case("Student", simulations.student(3), 1000),
            Case("Pareto", simulations.pareto(2.5), 1000, np.sqrt(5)),
        ],
        ids=lambda case: case.description,
    )
    def test_a_heavy_tail_rarely_gives_a_wrong_interval(self, case):
        assert simulate(case, 100).covered >= 0.9

    @pytest.mark.parametrize("shared", [False, True])
    def test_nor_a_wrong_interval_of_a_difference(self, shared):
        def covers(rng):
            heavy, light = rng.lognormal(0, 2, 1000), rng.normal(0, np.exp(4), 1000)
            table = compare_errors([heavy, heavy + light if shared else light]).table
            true = (np.sqrt(2) - 1) * np.exp(4) if shared else 0
            return table["diff_low"][1] <= true <= table["diff_high"][1]

        assert share_of_runs(100, covers) >= 0.9

    def test_outliers_that_models_share_cost_no_power(self):
        def found(rng):
            noise = rng.standard_t(3, 1000)
            return differ([noise, noise + rng.normal(size=1000)])

        assert share_of_runs(50, found) >= 0.9

    @pytest.mark.parametrize("metric", ["rmse", "mae", "r2", "bias"])
    def test_light_tails_keep_finite_intervals(self, rng, metric):
        n, finite = 1000, []
        for _ in range(50):
            sparse = rng.normal(size=n) * (rng.random(n) < 0.1)
            errors = [rng.normal(size=n), rng.laplace(size=n), rng.poisson(0.3, n), sparse]
            comparison = compare_errors(errors, rng.normal(size=n), metric=metric)
            finite.append(np.isfinite(widths(comparison)[:4]))
        assert np.mean(finite) >= 0.98

    def test_large_weights_and_clusters_are_no_heavy_tail(self, rng):
        errors = rng.normal(size=(2, 3000))
        for options in (
            {"sample_weight": rng.lognormal(0, 2, 3000)},
            {"cluster": rng.zipf(1.3, 3000)},
        ):
            assert np.isfinite(widths(compare_errors(errors, **options))).all()

    def test_the_lower_end_of_r2_is_the_unbounded_one(self, rng):
        y = rng.normal(0, 100, 1000)
        table = compare_errors([rng.lognormal(0, 2, 1000)], y, metric="r2").table
        assert table["low"][0] == -np.inf
        assert table["score"][0] < table["high"][0] < 1

    @pytest.mark.parametrize(
        ("sigma", "named", "metric"), [(1.6, "mae", "mae"), (4, "aoc", "aoc(9)")]
    )
    def test_the_note_names_a_metric_that_can_be_bounded(self, rng, sigma, named, metric):
        errors = rng.lognormal(0, sigma, (1, 3000))
        (note,) = compare_errors(errors).notes
        assert f"Compare by {named}" in note
        assert not compare_errors(errors, metric=metric).notes

    def test_infinite_ends_can_be_saved_and_drawn(self, rng, tmp_path):
        y = rng.normal(size=1000)
        models = {"heavy": y + rng.lognormal(0, 2, 1000), "light": y + rng.normal(size=1000)}
        comparison = fm.compare(y, models)
        assert (
            json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["table"]["high"][1]
            is None
        )
        traces = comparison.plot().data
        assert [t.marker.symbol for t in traces if t.marker.symbol is not None] == [
            "triangle-right"
        ] * 2
        assert all(np.isfinite(t.error_x.array).all() for t in traces if t.marker.symbol is None)
        page = fm.write_html_report(tmp_path / "report.html", y, models).read_text("utf-8")
        assert all(text in page for text in (" or more<", "cannot bound rmse", "Single rows were"))
