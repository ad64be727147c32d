"""fm.scorer, inside scikit-learn's own tools and beside its own scorers."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import metrics as sk
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import UndefinedMetricWarning, UnsetMetadataPassedError
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

import fastmetrics as fm

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = 20 + X @ [1.0, -2.0, 0.5] + RNG.normal(size=120)
W = RNG.gamma(1.0, 1.0, 120)
MODEL = Ridge().fit(X, Y)
ALPHAS = [1e4, 1.0, 300.0]
THEIRS = {
    "mae": "neg_mean_absolute_error",
    "rmse": "neg_root_mean_squared_error",
    "msle": "neg_mean_squared_log_error",
    "medae": "neg_median_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "poisson": "neg_mean_poisson_deviance",
    "r2": "r2",
    "explained_variance": "explained_variance",
    "d2_absolute_error": "d2_absolute_error_score",
}


class Echo:
    """Predicts its input, and counts how often."""

    n_calls = 0

    def predict(self, values):
        self.n_calls += 1
        return values


def cubed(y_true, y_pred):
    return abs(y_true - y_pred) ** 3


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", THEIRS)
def test_it_gives_what_scikit_learns_scorer_gives(name, weights):
    expected = sk.get_scorer(THEIRS[name])(MODEL, X, Y, sample_weight=weights)
    found = fm.scorer(name)(MODEL, X, Y, sample_weight=weights)
    assert type(found) is float
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "metric",
    [
        *THEIRS,
        *("max_error", "bias", "smape", "wape", "ccc", "kge", "r2_zero", "nse", "p90"),
        *("pinball(0.9)", "huber(1)", "nrmse(range)", "d2_tweedie(1.5)", "aoc(5)"),
        fm.Metric("cubed", cubed),
        fm.Metric("near", lambda y, p: abs(y - p) < 1, best="high"),
        fm.Metric("lean", lambda y, p: np.sign(y - p), best="zero"),
    ],
    ids=str,
)
@pytest.mark.parametrize("shift", [-3, 3])
def test_the_better_prediction_has_the_greater_score(metric, shift):
    score, good = fm.scorer(metric), MODEL.predict(X)
    assert score(Echo(), good, Y) > score(Echo(), good + shift * (1 + abs(X[:, 0])), Y)


def test_opposite_biases_of_two_outputs_do_not_cancel():
    truth = np.c_[Y, Y]
    assert fm.scorer("bias")(Echo(), truth + np.array([2, -2]), truth) == pytest.approx(-2)


def test_a_list_predicts_once_and_names_each_sign():
    model, functions = Echo(), [sk.r2_score, partial(fm.mean_pinball_loss, alpha=0.25)]
    score = fm.scorer(["mean_absolute_error", "bias", *functions, fm.Metric("cubed", cubed)])
    assert score(model, [2, 2, 2, 8], [1, 2, 3, 4]) == pytest.approx(
        {
            "neg_mae": -1.5,
            "neg_abs_bias": -1,
            "r2": -2.6,
            "neg_pinball(0.25)": -1,
            "neg_cubed": -16.5,
        }
    )
    assert model.n_calls == 1
    assert fm.scorer(["mae"])(model, [2], [1]) == {"neg_mae": -1}


@pytest.mark.parametrize("metric", ["mean_true", "mean_pred", "rmse_mae_ratio", "aoc"])
def test_what_cannot_rank_is_refused(metric):
    with pytest.raises(ValueError, match=f"{metric} cannot choose between models"):
        fm.scorer(["rmse", metric])


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ("all", "by name"),
        ("rsme", "Did you mean"),
        ([], "one or more names"),
        (cubed, r"Metric\(name, loss\)"),
        (["mae", fm.Metric("neg_mae", cubed, best="high")], "Two scores would be called"),
    ],
)
def test_a_wrong_call_fails_before_any_model_is_fitted(metrics, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.scorer(metrics)


def test_an_undefined_score_says_why():
    with pytest.warns(UndefinedMetricWarning, match="pearson .* prediction is constant"):
        assert np.isnan(fm.scorer("pearson")(DummyRegressor().fit(X, Y), X, Y))


def test_rows_pair_by_position_as_in_scikit_learn():
    truth, weights = pd.Series(Y, RNG.permutation(120)), pd.Series(W, RNG.permutation(120))
    expected = sk.get_scorer("r2")(MODEL, X, truth, sample_weight=weights)
    assert fm.scorer("r2")(MODEL, X, truth, sample_weight=weights) == pytest.approx(expected)


def search(scoring, refit=True, model=None, **metadata):
    found = GridSearchCV(model or Ridge(), {"alpha": ALPHAS}, scoring=scoring, refit=refit, cv=3)
    return found.fit(X, Y, **metadata)


@pytest.mark.parametrize("metadata", [{}, {"sample_weight": W}], ids=["plain", "weighted"])
def test_grid_search_in_each_form(metadata):
    expected = search(THEIRS["rmse"], **metadata).cv_results_["mean_test_score"]
    forms = [
        (fm.scorer("rmse"), True, "score"),
        (fm.scorer(["r2", "rmse"]), "neg_rmse", "neg_rmse"),
        ({"ours": fm.scorer("rmse"), "theirs": "r2"}, "ours", "ours"),
    ]
    for scoring, refit, key in forms:
        found = search(scoring, refit, **metadata)
        assert found.best_params_ == {"alpha": 1.0}
        assert found.cv_results_[f"mean_test_{key}"] == pytest.approx(expected)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("wanted", [True, False, "test_weight"])
def test_routed_weights(wanted):
    model = Ridge().set_fit_request(sample_weight=True)
    metadata = {"sample_weight": W} | ({"test_weight": W[::-1]} if wanted == "test_weight" else {})
    theirs = sk.get_scorer(THEIRS["mae"]).set_score_request(sample_weight=wanted)
    one, many = (fm.scorer(m).set_score_request(sample_weight=wanted) for m in ("mae", ["mae"]))
    expected = cross_validate(model, X, Y, scoring=theirs, params=metadata)["test_score"]
    for scoring, key in [(one, "score"), (many, "neg_mae"), ({"mae": one}, "mae")]:
        copy = pickle.loads(pickle.dumps(scoring))
        found = cross_validate(model, X, Y, scoring=copy, params=metadata)
        assert found[f"test_{key}"] == pytest.approx(expected)
    best = search(theirs, model=model, **metadata).best_score_
    assert search(many, "neg_mae", model, **metadata).best_score_ == pytest.approx(best)


@pytest.mark.usefixtures("routing")
def test_routed_weights_must_be_asked_for_or_declined():
    with pytest.raises(UnsetMetadataPassedError, match=r"scorer\('mae'\)"):
        search(fm.scorer("mae"), model=Ridge().set_fit_request(sample_weight=True), sample_weight=W)
    with pytest.raises(ValueError, match="alias"):
        fm.scorer("mae").set_score_request(sample_weight="not a name")


def test_a_request_needs_routing():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        fm.scorer("mae").set_score_request(sample_weight=True)


def test_permutation_importance():
    measure = partial(permutation_importance, MODEL, X, Y, sample_weight=W, random_state=0)
    expected = measure(scoring=THEIRS["mae"]).importances
    assert measure(scoring=fm.scorer("mae")).importances == pytest.approx(expected)
    assert measure(scoring=fm.scorer(["mae", "r2"]))["neg_mae"].importances == pytest.approx(
        expected
    )


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize("cv", [None, KFold(3)], ids=["leave one out", "folds"])
def test_ridge_cv(cv, is_routed):
    with sklearn.config_context(enable_metadata_routing=is_routed):
        scorers = [fm.scorer("mae"), sk.get_scorer(THEIRS["mae"])]
        if is_routed:
            scorers = [each.set_score_request(sample_weight=True) for each in scorers]
        ours, theirs = (
            clone(RidgeCV(ALPHAS, scoring=each, cv=cv)).fit(X, Y, sample_weight=W)
            for each in scorers
        )
    assert (ours.alpha_, ours.best_score_) == pytest.approx((theirs.alpha_, theirs.best_score_))


def test_a_fitted_search_pickles_under_public_names():
    fitted = search(fm.scorer(["r2", fm.Metric("cubed", cubed)]), "neg_cubed")
    saved = pickle.dumps(fitted)
    assert b"fastmetrics._" not in saved
    assert pickle.loads(saved).score(X, Y) == pytest.approx(-cubed(Y, fitted.predict(X)).mean())


def test_it_works_without_scikit_learn():
    program = """
import sys, types
sys.modules["sklearn"] = None
import fastmetrics as fm
print(fm.scorer("mae")(types.SimpleNamespace(predict=list), [2, 2], [1, 2]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "-0.5\n"
