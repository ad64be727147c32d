"""fastmetrics as a drop-in."""

import inspect
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.datasets import load_diabetes
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics._regression import __ALL__ as NAMES
from sklearn.model_selection import GridSearchCV, cross_val_score

import fastmetrics as fm

every_function = pytest.mark.parametrize("name", NAMES)


def test_scikit_learns_own_tests(tmp_path):
    modules = [f"sklearn.metrics.tests.test_{n}" for n in ("regression", "common", "score_objects")]
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "tests.swap_into_sklearn",
            "--pyargs",
            *modules,
        ],
        cwd=tmp_path,
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]),
        },
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-5000:]
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 400


@every_function
def test_same_signature(name):
    def shape(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    assert shape(getattr(fm, name)) == shape(getattr(sk, name))


@every_function
def test_same_values_and_types(rng, name):
    ours, theirs = getattr(fm, name), getattr(sk, name)
    accepted = inspect.signature(ours).parameters
    y, p = rng.uniform(1, 9, (2, 200, 3))
    calls = [(y[:, 0], p[:, 0], {})]
    if "sample_weight" in accepted:
        calls.append((y[:, :1], p[:, 0], {"sample_weight": rng.random(200)}))
    if "multioutput" in accepted:
        calls += [(y, p, {"multioutput": m}) for m in ("raw_values", "uniform_average", [1, 0, 5])]
        calls.append((y[:, 0], p[:, 0], {"multioutput": "raw_values"}))
    if "force_finite" in accepted:
        calls.append((y, p, {"multioutput": "variance_weighted"}))
    for a, b, options in calls:
        found, expected = ours(a, b, **options), theirs(a, b, **options)
        assert type(found) is type(expected)
        assert found == pytest.approx(expected, rel=1e-12)


@every_function
def test_as_a_scorer(name):
    x, y = load_diabetes(return_X_y=True)
    ours, theirs = (
        cross_val_score(PoissonRegressor(), x, y, cv=2, scoring=sk.make_scorer(getattr(m, name)))
        for m in (fm, sk)
    )
    assert ours == pytest.approx(theirs, rel=1e-9)


def test_in_a_parallel_grid_search():
    scorers = {name: sk.make_scorer(getattr(fm, name)) for name in NAMES}
    search = GridSearchCV(
        PoissonRegressor(), {"alpha": [0.01, 100]}, scoring=scorers, refit="r2_score", n_jobs=2,
        error_score="raise",
    ).fit(*load_diabetes(return_X_y=True))  # fmt: skip
    assert search.best_params_ == {"alpha": 0.01}
    assert b"fastmetrics._" not in pickle.dumps(search)


def test_the_warning_is_scikit_learns_and_points_at_the_caller():
    with pytest.warns(UndefinedMetricWarning) as caught:
        assert np.isnan(fm.d2_absolute_error_score([1], [2]))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mean_pinball_loss", {"alpha": 2}),
        ("d2_pinball_score", {"alpha": "a"}),
        ("mean_tweedie_deviance", {"power": 0.5}),
        ("mean_tweedie_deviance", {"power": 1.5}),
        ("mean_poisson_deviance", {}),
        ("root_mean_squared_log_error", {}),
        ("r2_score", {"force_finite": 1}),
        ("r2_score", {"multioutput": [1]}),
        ("r2_score", {"sample_weight": [1]}),
        ("r2_score", {"sample_weight": [0, 0]}),
        ("r2_score", {"sample_weight": [1, np.nan]}),
    ],
)
def test_messages_begin_with_scikit_learns(name, options):
    arguments = np.array([[-2.0, 1], [1, 1]])
    with pytest.raises(ValueError) as theirs:  # noqa: PT011
        getattr(sk, name)(*arguments, **options)
    with pytest.raises(ValueError, match="^" + re.escape(str(theirs.value))):
        getattr(fm, name)(*arguments, **options)
