"""Several models and any metric in one call, against scikit-learn in a plain loop."""

import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk

import fastmetrics as fm
from tests.tasks.many_ways import MODELS, READ_ONCE, REREADABLE, WAYS, from_the_command, make_frame

Y, P = [1, 2, 3, 4], [2, 2, 2, 8]


def kling_gupta(y, p, sample_weight):
    (variance_y, covariance), (_, variance_p) = np.cov(y, p, aweights=sample_weight)
    mean_y, mean_p = (np.average(values, weights=sample_weight) for values in (y, p))
    ratios = (
        covariance / np.sqrt(variance_y * variance_p),
        np.sqrt(variance_p / variance_y),
        mean_p / mean_y,
    )
    return 1 - np.linalg.norm(np.subtract(ratios, 1))


def repeated(function):
    """For whole weights, which act as copies."""
    return lambda y, p, sample_weight: function(
        *(np.repeat(values, np.asarray(sample_weight, int)) for values in (y, p))
    )


ONE_READ = {
    "mae": sk.mean_absolute_error,
    "r2": sk.r2_score,
    "poisson": sk.mean_poisson_deviance,
    "pinball(0.9)": partial(sk.mean_pinball_loss, alpha=0.9),
    "kge": kling_gupta,
    "max_error": repeated(sk.max_error),
    "nrmse(range)": repeated(lambda y, p: sk.root_mean_squared_error(y, p) / np.ptp(y)),
    "r2_zero": repeated(lambda y, p: 1 - ((y - p) ** 2).sum() / (y**2).sum()),
}
FURTHER_READS = {
    "medae": repeated(sk.median_absolute_error),
    "d2_absolute_error": repeated(sk.d2_absolute_error_score),
    "d2_tweedie(1.5)": partial(sk.d2_tweedie_score, power=1.5),
}


def scores_of(rows, prediction, references):
    return {n: f(rows["y"], prediction, sample_weight=rows["w"]) for n, f in references.items()}


@pytest.mark.parametrize("gaps", [False, True], ids=["whole", "gaps"])
@pytest.mark.parametrize("way", WAYS)
def test_every_model_and_group_is_scored_on_the_rows_that_all_models_have(way, gaps, tmp_path):
    frame, references = (
        make_frame(gaps=gaps),
        ONE_READ | ({} if way in READ_ONCE else FURTHER_READS),
    )
    options = {"by": "shop", "sample_weight": "w", "nan_policy": "omit" if gaps else "raise"}
    report = WAYS[way](frame, tmp_path, metrics=list(references), **options)

    rows = frame.dropna().query("w > 0")
    assert (report.n, report.n_missing > 0) == (len(rows), gaps)
    assert list(report.models) == ["model", "n", *references]
    assert report.models["model"].tolist() == MODELS
    for place, model in enumerate(MODELS):
        for name, score in scores_of(rows, rows[model], references).items():
            assert report[name][model] == report.models[name][place] == pytest.approx(score, 1e-10)
    expected = pd.DataFrame(
        {"shop": shop, "model": model, "n": len(own), **scores_of(own, own[model], references)}
        for shop, own in rows.groupby("shop")
        for model in MODELS
    )
    pd.testing.assert_frame_equal(report.to_pandas(), expected, check_dtype=False, rtol=1e-10)


@pytest.mark.parametrize("way", READ_ONCE)
def test_one_read_gives_each_model_its_own_approximate_quantiles(way, tmp_path):
    frame = make_frame()
    found = WAYS[way](frame, tmp_path, metrics=["p90"], by="shop")
    exact = fm.evaluate("y", MODELS, data=frame, metrics=["p90"], by="shop")
    assert found.approximate == ("p90",)
    assert found.groups["p90"] == pytest.approx(exact.groups["p90"], 1e-3)


@pytest.mark.parametrize("way", READ_ONCE)
def test_what_cannot_stream_says_so(way, tmp_path):
    with pytest.raises(ValueError, match="d2_absolute_error cannot be found in one read"):
        WAYS[way](make_frame(), tmp_path, metrics=["mae", "d2_absolute_error"])


@pytest.mark.parametrize("way", WAYS)
def test_a_missing_value_is_laid_at_its_models_door(way, tmp_path):
    frame = make_frame()
    frame.loc[300, "close"] = np.nan
    with pytest.raises(ValueError, match=r"missing in (model|column) 'close'"):
        WAYS[way](frame, tmp_path, metrics=["mae"])


def test_the_command_gives_the_same_report(tmp_path):
    frame = make_frame(gaps=True)
    flags = "--by shop --weight w --nan-policy omit --baselines --metrics all"
    options = {"by": "shop", "sample_weight": "w", "nan_policy": "omit", "baselines": True}
    found = from_the_command(frame, tmp_path, *flags.split())
    path = tmp_path / "all.parquet"
    assert found == fm.evaluate("y", MODELS, data=path, metrics="all", **options).to_dict()


def test_the_form_of_the_predictions_decides_the_form_of_the_scores():
    data = {"y": Y, "p": P, "z": P, "q": P}
    score = partial(fm.evaluate, data=data, metrics="mae")
    assert score("y", "p")["mae"] == 1.5
    assert score("y", "p").models is None
    assert score("y", ["p"])["mae"] == {"p": 1.5}
    assert score("y", {0.1: "p", 10: "q"})["mae"] == {0.1: 1.5, 10: 1.5}
    assert score(["y", "z"], ["p", "q"])["mae"] == 0.75  # two outputs of one model
    assert score(["y", "z"], {"a": ["p", "q"], "b": ["z", "y"]})["mae"] == {"a": 0.75, "b": 1.5}


@pytest.mark.parametrize("form", [pd.Index, np.array, lambda names: dict.fromkeys(names).keys()])
def test_columns_may_be_listed_as_people_have_them(form):
    frame = make_frame()
    found = fm.evaluate("y", form(MODELS), data=frame)
    assert found.to_dict() == fm.evaluate("y", MODELS, data=frame).to_dict()


def test_a_frame_of_models_is_shown_the_way():
    with pytest.raises(ValueError, match="mapping"):
        fm.evaluate(Y, pd.DataFrame({"a": P, "b": Y}))


def test_names_that_print_alike_are_refused():
    with pytest.raises(ValueError, match="name"):
        fm.evaluate(Y, {1: P, "1": Y})


def test_models_may_differ_in_type_and_layout(rng):
    y = rng.integers(0, 100, 70_000)
    p = y + rng.integers(-9, 9, len(y))
    models = {
        "float32": p.astype(np.float32),
        "int16": p.astype(np.int16),
        "strided": p.repeat(2).astype(float)[::2],
        "list": p.tolist(),
        "chunked": pl.concat([pl.Series(p[:11]), pl.Series(p[11:])], rechunk=False),
        "nullable": pd.Series(p, dtype="Int64"),
    }
    report = fm.evaluate(y, models, metrics=["mse", "medae"])
    assert report["mse"] == pytest.approx(dict.fromkeys(models, np.mean((y - p) ** 2)), 1e-13)
    assert report["medae"] == dict.fromkeys(models, np.median(abs(y - p)))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({}, "mapping of models is empty"),
        (["p", "p"], "named twice"),
        (["p", "y"], "both the truth and the prediction"),
        (["p", "pp"], "'pp'"),
    ],
)
def test_a_wrong_list_of_models(models, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate("y", models, data={"y": Y, "p": P})


def test_a_batch_with_other_models_is_refused_and_loses_nothing():
    accumulator = fm.Accumulator("mae")
    accumulator.update(Y, {"a": P, "b": Y})
    for models in ({"a": P}, {"a": P, "c": P}, P, {"a": P, "b": P[:3]}):
        with pytest.raises(ValueError, match="model"):
            accumulator.update(Y, models)
    assert (accumulator.result().n, accumulator.result()["mae"]) == (4, {"a": 1.5, "b": 0})


def test_a_saved_state_keeps_models_that_are_named_by_numbers():
    accumulator = fm.Accumulator("mae")
    accumulator.update(Y, {np.int64(3): P, 0.5: Y})
    reopened = fm.Accumulator.from_dict(json.loads(json.dumps(accumulator.to_dict())))
    reopened.update(Y, {0.5: Y, 3: Y})
    assert reopened.result()["mae"] == {3: 0.75, 0.5: 0}


def test_with_all_metrics_one_model_outside_a_domain_leaves_the_others_their_scores():
    report = fm.evaluate(Y, {"fine": P, "negative": [-5, 2, 3, 4]}, metrics="all")
    assert report["msle"]["fine"] == pytest.approx(sk.mean_squared_log_error(Y, P))
    assert np.isnan(report["msle"]["negative"])
    assert any("msle" in note and "'negative'" in note for note in report.notes)


@pytest.mark.parametrize(
    ("metric", "short_name"),
    [
        ("mean_absolute_error", "mae"),
        (fm.mean_absolute_error, "mae"),
        (sk.mean_absolute_error, "mae"),
        (fm.r2_score, "r2"),
        (fm.mean_bias_error, "bias"),
        (fm.median_absolute_error, "medae"),
        (fm.concordance_correlation, "ccc"),
        (fm.d2_absolute_error_score, "d2_absolute_error"),
        (fm.mean_pinball_loss, "pinball(0.5)"),
        (fm.mean_huber_loss, "huber(1)"),
        (fm.mean_tweedie_deviance, "tweedie(0)"),
        (fm.regression_auc_score, "aoc"),
        (fm.rroc_aoc_score, "rroc_aoc"),
        (fm.optimal_shift, "optimal_shift(0.5)"),
        ("mean_pinball_loss(0.9)", "pinball(0.9)"),
        (partial(sk.d2_pinball_score, alpha=0.9), "d2_pinball(0.9)"),
        (partial(fm.absolute_error_quantile, q=0.999), "p99.9"),
        (partial(fm.adjusted_r2_score, n_features=1), "adjusted_r2(1)"),
        (partial(fm.normalized_root_mean_squared_error, normalization="std"), "nrmse(std)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_function_or_its_name_is_keyed_by_the_short_name(metric, short_name):
    report = fm.evaluate(Y, P, metrics=[metric])
    assert list(report) == [short_name]
    if callable(metric):
        assert report[metric] == pytest.approx(metric(Y, P), 1e-14)
    else:
        assert report[metric] == fm.evaluate(Y, P, metrics=short_name)[short_name]


def test_a_function_is_never_taken_for_another():
    def mean_absolute_error(y_true, y_pred):
        return 0.0

    with pytest.raises(TypeError, match=r"Metric\(name, loss\)"):
        fm.evaluate(Y, P, metrics=mean_absolute_error)
    with pytest.raises(TypeError, match="cannot be given multioutput"):
        fm.evaluate(Y, P, metrics=partial(fm.r2_score, multioutput="variance_weighted"))


@pytest.mark.parametrize("way", REREADABLE)
def test_baselines_are_filled_for_every_metric_on_the_models_rows(way, tmp_path):
    frame = make_frame(gaps=True)
    references = {name: f for name, f in (ONE_READ | FURTHER_READS).items() if name != "kge"}
    options = {"by": "shop", "sample_weight": "w", "nan_policy": "omit", "baselines": True}
    baselines = WAYS[way](frame, tmp_path, metrics=list(references), **options).baselines
    rows = frame.dropna()
    mean = np.full(len(rows), np.average(rows["y"], weights=rows["w"]))
    assert baselines["baseline"].tolist() == ["mean"]
    for name, expected in scores_of(rows, mean, references).items():
        assert baselines[name][0] == pytest.approx(expected, rel=1e-10, abs=1e-14)


def test_the_mean_explains_exactly_nothing(rng):
    for y, p in rng.gamma(3, 2, (20, 2, 200)):
        baselines = fm.evaluate(y, p, metrics=["r2", "bias"], baselines=True).baselines
        assert (baselines["r2"][0], baselines["bias"][0]) == (0, 0)


def test_a_stream_has_baselines_only_from_training_targets(tmp_path):
    frame, evaluate = make_frame(), WAYS["stream"]
    with pytest.raises(ValueError, match="second read"):
        evaluate(frame, tmp_path, baselines=True)
    baselines = evaluate(
        frame, tmp_path, metrics="mae", baselines=True, y_train=[9, 30, 3]
    ).baselines
    assert baselines["mae"] == pytest.approx([abs(frame["y"] - c).mean() for c in (14, 9, 3)])


def forecast():
    frame = make_frame()
    return fm.evaluate_forecasts("y", MODELS, data=frame[300:], history=frame, by="shop")


RESULTS = {
    "one model": (lambda: fm.evaluate(Y, P), ["n", "mae"]),
    "models": (lambda: fm.evaluate(Y, {"a": P, "b": Y}), ["model", "n", "mae"]),
    "groups": (lambda: fm.evaluate(Y, {"a": P}, by={"k": list("xxyy")}), ["k", "model", "n"]),
    "outputs": (lambda: fm.evaluate(np.c_[Y, Y], {"a": np.c_[P, Y]}), ["output", "model"]),
    "comparison": (lambda: fm.compare("y", MODELS, data=make_frame()), ["model", "rank"]),
    "forecasts": (forecast, ["shop", "model"]),
    "findings": (lambda: fm.diagnose("y", "high", data=make_frame()), ["kind"]),
    "worst errors": (lambda: fm.worst_errors(Y, P), ["index"]),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_every_result_becomes_the_same_frame_in_pandas_and_polars(kind):
    make, first_columns = RESULTS[kind]
    result = make()
    frame = result.to_pandas()
    assert len(frame) > 0
    assert list(frame)[: len(first_columns)] == first_columns
    pd.testing.assert_frame_equal(result.to_polars().to_pandas(), frame, check_dtype=False)
