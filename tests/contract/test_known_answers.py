"""Published figures."""

import re

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import fastmetrics as fm


def test_five_house_prices():
    y, p = [200, 150, 300, 250, 100], [210, 140, 280, 270, 130]
    assert fm.mean_absolute_error(y, p) == 18
    assert fm.mean_squared_error(y, p) == 380
    assert fm.r2_score(y, p) == pytest.approx(0.924)
    assert fm.mean_absolute_percentage_error(y, p) == pytest.approx(0.112667, abs=5e-7)


def test_diabetes():
    data = load_diabetes(return_X_y=True)
    x_train, x_test, y_train, y = train_test_split(*data, test_size=0.25, random_state=42)
    p = LinearRegression().fit(x_train, y_train).predict(x_test)
    assert fm.mean_absolute_error(y, p) == pytest.approx(41.5485, abs=5e-5)
    assert fm.root_mean_squared_error(y, p) == pytest.approx(53.3696, abs=5e-5)
    assert fm.r2_score(y, p) == pytest.approx(0.484906, abs=5e-7)


def test_solubility(reference):
    y, p, w = np.loadtxt(reference / "solubility_test.csv", delimiter=",", skiprows=1).T
    functions = (fm.mean_absolute_error, fm.root_mean_squared_error, fm.r2_score)
    assert [f(y, p) for f in functions] == pytest.approx([0.545, 0.722, 0.879], abs=5e-4)
    report = fm.evaluate(y, p, metrics=["smape", "ccc", "huber(1)", "mape"])
    assert list(report.values()) == pytest.approx([0.367, 0.937, 0.234, np.inf], abs=5e-4)
    by_range = fm.normalized_root_mean_squared_error(y, p, normalization="range")
    assert by_range == pytest.approx(0.0629, abs=5e-5)
    weighted = [0.5682938341166234, 0.7538961785445598, 0.87379334808769]
    assert [f(y, p, sample_weight=w) for f in functions] == pytest.approx(weighted, rel=1e-13)


def test_nist_longley(reference):
    path = reference / "Longley.dat"
    certified = np.array(re.findall(r"^\s+B\d\s+(\S+)", path.read_text(), re.MULTILINE), float)
    data = np.loadtxt(path, skiprows=60)
    p = certified[0] + data[:, 1:] @ certified[1:]
    assert fm.r2_score(data[:, 0], p) == pytest.approx(0.995479004577296, rel=1e-13)


def test_nist_numacc4(reference):
    y = np.array((reference / "NumAcc4.dat").read_text().split()[-1001:], float)
    variance = 1 / (1 - fm.r2_score(y, y + 1))
    assert np.sqrt(variance * len(y) / (len(y) - 1)) == pytest.approx(0.1, rel=1e-8)


def test_m4_hourly(reference):
    m4 = np.load(reference / "m4_hourly.npz")
    histories, steps = np.split(m4["train"], m4["offsets"][1:-1]), np.arange(1, 49)
    ids = np.arange(len(histories))
    naive = np.repeat([h[-1] for h in histories], 48)
    margin = np.ravel([1.959964 * np.sqrt(steps * np.mean(np.diff(h) ** 2)) for h in histories])
    test = {"id": ids.repeat(48), "y": m4["test"].ravel(), "last": naive}
    summary = fm.evaluate_forecasts(
        "y",
        ["last"],
        data=test | {"lo": naive - margin, "hi": naive + margin},
        history={"id": ids.repeat(np.diff(m4["offsets"])), "y": m4["train"]},
        by="id",
        season=24,
        intervals={"naive": {0.95: ("lo", "hi")}},
    ).summary
    assert list(summary["model"]) == ["last", "naive", "seasonal_naive"]
    assert summary["smape"] == pytest.approx([0.43003, 0.43003, 0.13912], abs=5e-6)
    assert summary["mase"] == pytest.approx([11.608, 11.608, 1.193], abs=5e-4)
    assert summary["msis_95"] == pytest.approx([np.nan, 71.245, np.nan], abs=5e-4, nan_ok=True)
