"""What the HTML report says. test_plots.py opens it in a browser."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm


@pytest.fixture
def fares(rng):
    """The new model is better overall, and worse in the west."""
    n = 6000
    borough = rng.choice(["east", "north", "west"], n, p=[0.6, 0.3, 0.1])
    y = rng.gamma(4, 5, n) + 20
    new = y + rng.normal(0, np.where(borough == "west", 3, 1.5))
    time = pd.date_range("2024-03-01", periods=n, freq="10min", tz="Europe/Oslo")
    return pd.DataFrame(
        {"y": y, "old": y + rng.normal(0, 2, n), "new": new, "borough": borough, "time": time}
    )


@pytest.fixture
def write(tmp_path):
    def body(*arguments, **options):
        path = fm.write_html_report(tmp_path / "r.html", *arguments, n_resamples=200, **options)
        return path.read_text("utf-8").split("<body>")[1].split("<footer>")[0]

    return body


def text_of(page):
    return html.unescape(re.sub("<[^>]*>", "", page))


def rows_of(page):
    rows = re.findall("<tr>(.*?)</tr>", page)
    return [[text_of(cell) for cell in re.findall("<t[dh].*?</t[dh]>", row)] for row in rows]


def figures_of(page):
    figures = [json.loads(html.unescape(own)) for own in re.findall('data-figure="(.*?)"', page)]
    return [(figure["layout"]["title"]["text"], figure["data"]) for figure in figures]


def test_it_opens_with_the_verdict_and_the_source(fares, write, tmp_path):
    fares.to_parquet(tmp_path / "fares.parquet", row_group_size=1000)
    page = write(
        "y", ["old", "new"], data=tmp_path / "fares.parquet", reference="old", by="borough"
    )
    opening = text_of(page.split("<h2>")[0])
    for words in (
        "new is better than old overall: RMSE",
        "new is worse than old in 1 of 3 groups: borough = west.",
        "Column “y” of fares.parquet. 6,000 rows scored.",
        "were resampled",
    ):
        assert words in opening
    assert str(tmp_path) not in page
    assert not re.search(r"\w_\w", text_of(page))
    groups = rows_of(page.split("<h2>By borough")[1])[1:4]
    assert [(row[0], row[-1]) for row in groups] == [
        ("west", "Worse"),
        ("east", "Better"),
        ("north", "Better"),
    ]
    (baseline,) = (row for row in rows_of(page) if row[0] == "Predicting mean")
    assert all(baseline)

    worst = fm.worst_errors("y", "old", 5, data=fares).rows["index"]
    listed = [row[:2] for row in rows_of(page)[-5:]]
    assert listed == [[f"{row:,}", fares["borough"][row]] for row in worst]


def test_a_model_keeps_its_colour(fares, write):
    page = write("y", ["old", "new"], data=fares[:3000], by=fm.every("time", "1w"))
    found = set(re.findall(r'background: (#\w+)"></i>(\w+)', page))
    figures = figures_of(page)
    for _, traces in figures:
        for trace in (own for own in traces if own.get("name") in ("old", "new")):
            found.add(((trace.get("line") or trace["marker"])["color"], trace["name"]))
    residuals = [traces for title, traces in figures if title.startswith("Residuals")]
    for name, traces in zip(["new", "old"], residuals, strict=True):
        found.add((traces[0]["marker"]["color"], name))
    assert len(found) == len(dict(found)) == 2


def test_error_over_time_is_a_line_in_local_time(fares, write):
    page = write("y", ["old", "new"], data=fares, by=fm.every("time", "1d"), metric="mae")
    old, *_ = dict(figures_of(page))["MAE over time"]
    assert "lines" in old["mode"]
    assert (old["x"][0], old["x"][-1]) == ("2024-03-01T00:00+01:00", "2024-04-11T00:00+02:00")
    assert "over time" not in write("y", ["old"], data=fares, by="borough")


def test_findings_appear_once_and_faults_stand_apart(rng, write):
    p = rng.uniform(10, 100, 2000)
    page = write(p * rng.normal(1, 0.05, 2000), {"a": p + 3, "b": p})
    faults, noise = page.split("<h3>")[1:]
    assert re.findall("<strong>(.*?)</strong>", faults) == ["Bias"]
    assert re.findall("<strong>(.*?)</strong>", noise) == ["Funnel"]
    assert "Funnel in b and a" in text_of(noise)


def test_only_the_best_ten_are_plotted(rng, write):
    y = rng.normal(size=50)
    page = write(y, {f"m{i}": y + 12 - i for i in range(12)})
    assert re.findall(r"The errors of (\w+)", text_of(page)) == [f"m{i}" for i in range(11, 1, -1)]


def test_findings_in_a_notebook(rng):
    p = rng.uniform(10, 100, 2000)
    findings = fm.diagnose(p * rng.normal(1, 0.05, 2000), p + 3)
    assert re.findall("<strong>(.*?)</strong>", findings._repr_html_()) == ["Bias.", "Funnel."]
    assert str(findings).startswith("Bias: Predictions are too high")
    assert "No pattern" in fm.diagnose(p, p)._repr_html_()


def predictions_of(kind, rng):
    """The truth, a calibrated prediction and one that is too narrow."""
    mean = rng.normal(20, 5, 1500)
    members, levels = rng.normal(size=(1500, 20)), [0.1, 0.5, 0.9]
    make = {
        "normal": lambda sd: fm.Normal(mean, np.full(1500, sd)),
        "ensemble": lambda sd: fm.Ensemble(mean[:, None] + sd * members),
        "quantiles": lambda sd: fm.Quantiles(
            np.add.outer(mean, [-1.28 * sd, 0, 1.28 * sd]), levels
        ),
        "interval": lambda sd: fm.Interval(mean - 1.28 * sd, mean + 1.28 * sd, 0.8),
    }[kind]
    return rng.normal(mean, 2), {"narrow": make(0.4), "fair": make(2.0)}


@pytest.mark.parametrize("kind", ["normal", "ensemble", "quantiles", "interval"])
def test_predictions_with_uncertainty(rng, write, kind):
    y, models = predictions_of(kind, rng)
    by, metric = np.arange(1500) % 2, "interval_score_80" if kind == "interval" else "crps"
    comparison = fm.compare(y, models, by=by, n_resamples=200)
    assert comparison.metric == metric
    assert comparison.groups["verdict"].tolist() == ["reference", "worse"] * 2
    scores = fm.evaluate(y, models)[metric]
    assert comparison.table["score"] == pytest.approx([scores["fair"], scores["narrow"]])

    page = write(y, models, by=by)
    assert "narrow is worse than fair overall" in text_of(page)
    assert [trace["name"] for trace in dict(figures_of(page))["Calibration"]] == list(models)
    assert ("The errors of" in page) == (kind != "interval")


def test_a_point_beside_a_distribution_leaves_its_colour_alone(rng, write):
    y, models = predictions_of("normal", rng)
    page = write(y, {"point": y + 3, "fair": models["fair"]})
    (trace,) = dict(figures_of(page))["Calibration"]
    assert f'{trace["line"]["color"]}"></i>fair' in page


def test_what_an_interval_cannot_give_is_refused(rng):
    y, models = predictions_of("interval", rng)
    with pytest.raises(ValueError, match="rmse needs a point"):
        fm.compare(y, models, metric="rmse")
    with pytest.raises(ValueError, match="an interval does not have"):
        fm.plot_rroc_curve(y, models)
    with pytest.raises(ValueError, match="cross in 1,500 of 1,500 rows"):
        fm.compare(y, {"swapped": fm.Interval(y + 1, y - 1, 0.8)})


@pytest.mark.parametrize(("period", "words"), [("1w", "week"), ("3d", "3d period")])
def test_periods_are_called_what_they_are(fares, write, period, words):
    page = write("y", ["old"], data=fares, by=["borough", fm.every("time", period)])
    assert f"<h2>By borough and {words} of time</h2>" in page
    assert f"Start of the {words} of time" in page.split("largest errors:")[1]
    page = write(fares["y"], {"old": fares["old"]}, by=fm.every(fares["time"], period))
    assert f"<h2>By {words} of time</h2>" in page


def test_a_much_worse_group_without_a_verdict_is_no_all_clear(fares, write):
    fares.loc[:3, "borough"] = "isle"
    fares["new"] = fares["old"] + 40 * (fares["borough"] == "isle")
    page = write("y", ["old", "new"], data=fares, by="borough", reference="old")
    assert '<p class="alarm">new scores much worse than old in 1 of 4 groups' in page
    assert "No model is clearly worse" not in page
