import shutil
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pyarrow as pa
import pytest

import fastmetrics as fm

HOSTILE = ["</script><b>x", '<a href="http://localhost:1/">$y$</a>', "%{x} &lt; {{ 1 }}"]
SCATTERS = [fm.plot_residuals, fm.plot_predicted_vs_actual]
CURVES = [fm.plot_rec_curve_with_annotations, fm.plot_rroc_curve]


def with_outlier(rng, n):
    y = rng.uniform(50, 150, n)
    p = y + rng.normal(0, 5, n)
    p[3] = 1e7
    return y, p


def test_rec_curves_share_one_tolerance():
    y = np.arange(1, 11)
    models = {
        "Good Model": [1.1, 2.2, 2.8, 4.1, 5, 5.9, 7.2, 7.8, 9.1, 10],
        "Bad Model": [2, 3.5, 1.5, 5.5, 3, 8, 5.5, 9.5, 7, 12],
    }
    figure = fm.plot_rec_curve_with_annotations(y, models)
    assert [t.name for t in figure.data] == [
        "Good Model (AOC = 0.0600)",
        "Bad Model (AOC = 0.8250)",
    ]
    assert figure.layout.xaxis.title.text == "Error Tolerance"
    assert figure.layout.yaxis.title.text == "Accuracy (Proportion within tolerance)"
    np.testing.assert_array_equal(
        (figure.data[1].x, figure.data[1].y), fm.rec_curve(y, models["Bad Model"])
    )
    own = go.Figure()
    options = {"normalize_auc": False, "mode": "lines", "show_legend": False, "line": {"width": 5}}
    assert fm.plot_rec_curve_with_annotations(y, models, fig=own, **options) is own
    assert (own.data[0].name, own.data[0].line.width) == ("Good Model (AOC = 0.1200)", 5)


@pytest.mark.kernel
@pytest.mark.parametrize("n", [10, 3000, 400_000])
@pytest.mark.parametrize("plot", SCATTERS)
def test_an_outlier_is_shown_and_squashes_nothing(rng, plot, n):
    y, p = with_outlier(rng, n)
    figure = plot(y, p)
    assert max(np.abs([*figure.layout.xaxis.range, *figure.layout.yaxis.range])) < 200
    (pinned,) = figure.select_traces({"name": "Beyond the axes"})
    assert pinned.customdata[:, 0].tolist() == [1e7]
    if n <= 5000:
        assert sorted(figure.data[0].x) == sorted(p)
        return
    ranges = [figure.layout.yaxis.range, figure.layout.xaxis.range]
    heights = y - p if plot is fm.plot_residuals else y
    inside = [values.clip(*ends) for values, ends in zip((heights, p), ranges, strict=True)]
    np.testing.assert_array_equal(figure.data[0].z, np.histogram2d(*inside, (100, 150), ranges)[0])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("n", [10, 400_000])
def test_bad_rows_are_not_drawn_silently(rng, n, bad):
    y, p = rng.random((2, n))
    y[7] = p[7] = bad
    with pytest.raises(ValueError, match="row 7"):
        fm.plot_residuals(y, p)


def test_figures_stay_small(rng):
    y, p = with_outlier(rng, 10_000_000)
    figures = [plot({"train": (y, p), "test": (y, p)}) for plot in SCATTERS]
    figures += [plot(y, {"a": p}) for plot in CURVES]
    assert max(len(figure.to_json()) for figure in figures) < 1e6
    assert figures[2].layout.xaxis.range[1] < 50


@pytest.mark.parametrize("n", [1, 20, 6000])
def test_constant_and_perfect_predictions(n):
    y = np.full(n, 3.0)
    for plot in SCATTERS:
        low, high = plot(y, y).layout.xaxis.range
        assert low < 3 < high
    assert fm.plot_rec_curve_with_annotations(y, {"a": y}).data[0].name == "a (AOC = 0.0000)"
    assert fm.plot_rroc_curve(y, {"a": y}).data[0].name == "a (AOC = 0)"


@pytest.fixture(params=["frame", "file", "dask"])
def table(request, rng, tmp_path):
    """The complete rows of a table with gaps, and that table as `data`."""
    y, a = with_outlier(rng, 8000)
    frame = pd.DataFrame({"y": y, "a": a, "b": y + rng.normal(3, 9, 8000), "w": rng.random(8000)})
    frame.loc[10::50, ["a", "b"]] = np.nan
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=3000)
    forms = {"frame": frame, "file": tmp_path / "rows.parquet", "dask": dd.from_pandas(frame, 3)}
    return frame.dropna(), forms[request.param]


@pytest.mark.parametrize("plot", SCATTERS)
def test_scatter_plots_of_named_columns(table, plot):
    rows, data = table
    expected = plot(rows["y"], rows["a"])
    assert plot("y", "a", data=data, nan_policy="omit").to_json() == expected.to_json()
    panels = plot({"first": ("y", "a"), "second": ("y", "b")}, data=data, nan_policy="omit")
    assert [heatmap.z.sum() for heatmap in panels.select_traces({"type": "heatmap"})] == [7840] * 2


@pytest.mark.parametrize("weight", [None, "w"])
def test_curves_of_named_columns_pass_through_exact_points(table, weight):
    rows, data = table
    weights = rows["w"].to_numpy() if weight else np.ones(len(rows))
    options = {"data": data, "sample_weight": weight, "nan_policy": "omit"}
    rec, rroc = (plot("y", ["a", "b"], **options).data[1] for plot in CURVES)
    models = {"a": rows["a"], "b": rows["b"]}
    names = [plot(rows["y"], models, sample_weight=weights).data[1].name for plot in CURVES]
    assert [rec.name, rroc.name] == names

    residuals = (rows["y"] - rows["b"]).to_numpy()
    within = np.abs(residuals) <= rec.x[:, None]
    np.testing.assert_allclose(rec.y, np.average(within, 1, weights))
    excess = rroc.customdata[:, None] - residuals
    np.testing.assert_allclose(rroc.x, excess.clip(min=0) @ weights, atol=1e-6)
    np.testing.assert_allclose(rroc.y, excess.clip(max=0) @ weights, atol=1e-6)
    assert rroc.customdata[[0, -1]].tolist() == [residuals.min(), residuals.max()]


@pytest.mark.parametrize("plot", [*SCATTERS, *CURVES])
def test_a_stream_is_refused_unread(plot):
    stream = pa.table({"y": [1, 2], "p": [1, 3]}).to_reader()
    with pytest.raises(ValueError, match=f"{plot.__name__} reads its rows several times"):
        plot("y", ["p"] if plot in CURVES else "p", data=stream)
    assert stream.read_all().num_rows == 2


def test_without_plotly_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.graph_objects", None)
    with pytest.raises(ImportError, match=r'needs plotly.*"\.\[plot\]"'):
        fm.plot_residuals([1], [1])


def test_a_failed_report_leaves_the_old_file(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    path.chmod(0o600)
    mode = path.stat().st_mode  # Windows keeps less of it
    with pytest.raises(ValueError, match="NaN"):
        fm.write_html_report(path, [1, 2], {"a": [1, None]})
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    fm.write_html_report(path, [1, 2], {"a": [1, 3]})
    assert (path.stat().st_mode, "Leaderboard" in path.read_text("utf-8")) == (mode, True)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def open_offline(browser, path):
    page, problems = browser.new_context(offline=True).new_page(), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda r: r.url.startswith(("data:", path.as_uri())) or problems.append(r.url)
    )
    page.goto(path.as_uri(), wait_until="networkidle")
    assert problems == []
    assert page.locator("b, svg a").count() == 0
    return page


@pytest.mark.parametrize("n", [10, 100_000])
def test_the_report_in_a_browser(browser, rng, tmp_path, n):
    y, p = with_outlier(rng, n)
    models, by = {name: p + i for i, name in enumerate(HOSTILE)}, np.resize(HOSTILE, n)
    path = fm.write_html_report(tmp_path / "r.html", y, models, by=by, y_train=y, title=HOSTILE[0])
    page = open_offline(browser, path)
    assert (
        page.locator(".plot").count()
        == page.locator(".plot:has(.scatterlayer .trace)").count()
        == 9
    )
    assert page.locator(".heatmaplayer image").count() == (6 if n > 10 else 0)
    assert page.title() == HOSTILE[0]
    assert HOSTILE[0] in page.locator(".verdict").text_content()
    for selector in ("td.key", ".ytick text"):
        assert set(HOSTILE) < set(page.locator(selector).all_text_contents())
    legend = {text.split(" (AOC")[0] for text in page.locator(".legendtext").all_text_contents()}
    assert set(HOSTILE) < legend


def test_the_other_figures_in_a_browser(browser, rng, tmp_path):
    y, p = with_outlier(rng, 50)
    for figure in (fm.plot_rroc_curve(y, {HOSTILE[0]: p}), fm.plot_residuals({HOSTILE[0]: (y, p)})):
        figure.write_html(tmp_path / "figure.html")
        texts = open_offline(browser, tmp_path / "figure.html").locator("text").all_text_contents()
        assert any(text.startswith(HOSTILE[0]) for text in texts)
