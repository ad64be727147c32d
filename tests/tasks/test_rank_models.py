import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
from statsmodels.stats.multitest import multipletests

import fastmetrics as fm


def long(matrix, score="rmse"):
    """From tasks by models. The models are called a, b, c and so on."""
    n_tasks, n_models = np.shape(matrix)
    names = np.tile(list("abcdefgh"[:n_models]), n_tasks)
    return {"dataset": np.arange(n_tasks).repeat(n_models), "model": names, score: np.ravel(matrix)}


@pytest.fixture
def matrix(rng):
    """With ties, and tasks of very different scales."""
    return (np.array([1, 1.05, 1.5, 3]) * rng.lognormal(0, 0.1, (20, 4))).round(1) * np.logspace(
        -3, 6, 20
    )[:, None]


@pytest.mark.parametrize(("score", "published"), [("mase", 0.7240), ("wql", 0.4941)])
def test_the_figures_of_gift_eval(reference, score, published):
    path = reference / "gift_eval_scores.csv"
    ranking = fm.rank_models(path, task="task", score=score, baseline="Seasonal_Naive")
    row = ranking.to_pandas().set_index("model").loc["t0-alpha"]
    assert (ranking.n_tasks, round(row["relative"], 4), row["verdict"]) == (97, published, "better")


def test_agrees_with_scipy(matrix):
    ranking = fm.rank_models(long(matrix), baseline="c")
    table = ranking.to_pandas().set_index("model").sort_index()
    ranks = scipy.stats.rankdata(matrix, axis=1).mean(axis=0)
    assert table["mean_rank"].tolist() == pytest.approx(ranks)
    assert table["win_rate"].tolist() == pytest.approx((4 - ranks) / 3)
    assert table["relative"].tolist() == pytest.approx(scipy.stats.gmean(matrix / matrix[:, [2]]))
    assert table["verdict"].tolist() == ["better", "better", "reference", "worse"]
    student = scipy.stats.ttest_1samp(np.log(matrix[:, 0] / matrix[:, 2]), 0).confidence_interval()
    ends = table.loc["a", ["relative_low", "relative_high"]].tolist()
    assert ends == pytest.approx(np.exp(student), rel=0.01)
    assert json.dumps(ranking.to_dict(), allow_nan=False)

    pairs = fm.rank_models(long(matrix)).pairwise()
    counts = zip(pairs["wins"], pairs["wins"] + pairs["losses"], strict=True)
    alone = [scipy.stats.binomtest(*pair).pvalue for pair in counts]
    assert pairs["p_value"] == pytest.approx(multipletests(alone, method="holm")[1])


def test_one_task_cannot_decide_by_its_scale():
    matrix = np.array([[1.0, 1.1]] * 14 + [[1e9, 1]])
    table = fm.rank_models(long(matrix), baseline="b").table
    assert (table["model"][0], table["verdict"][0]) == ("a", "better")


@pytest.mark.parametrize("baseline", [None, "a"])
def test_equal_models_rarely_get_a_verdict(rng, baseline):
    tables = (
        fm.rank_models(long(rng.lognormal(size=(15, 8))), baseline=baseline, n_resamples=20).table
        for _ in range(200)
    )
    assert sum(bool({"better", "worse"} & set(table["verdict"])) for table in tables) <= 10


@pytest.mark.parametrize(
    ("score", "best", "winner"),
    [("R2", None, "c"), ("bias", None, "b"), ("cost", None, "a"), ("cost", "high", "c")],
)
def test_the_direction(score, best, winner):
    ranking = fm.rank_models(long([[-2, 0.1, 0.5]] * 3, score), score=score, best=best)
    assert ranking.baseline == winner
    assert ("no relative score" in str(ranking)) == (score != "bias")


@pytest.mark.parametrize(
    ("best", "columns"),
    [
        ("high", ["r2_score", "val_r2", "Test R²", "mean_test_r2", "explained_variance_score"]),
        ("high", ["test_score", "mean_test_score", "mean_test_neg_mae", "val/accuracy"]),
        ("high", ["d2_absolute_error_score", "split0_test_d2_tweedie(1.5)", "Pearson r"]),
        ("low", ["val_loss", "mean_squared_error", "eval_metrics/MASE[0.5]", "score", "RMSE (m)"]),
        ("zero", ["test_bias"]),
    ],
)
def test_the_direction_of_columns_as_people_name_them(best, columns):
    found = {name: fm.rank_models(long([[0.1, 0.9]], name), score=name).best for name in columns}
    assert found == dict.fromkeys(columns, best)


def test_a_model_that_lacks_a_repeat_is_noted():
    scores = {"dataset": [0] * 5, "model": list("aaabb"), "rmse": [1, 1, 5, 1.2, 1.2]}
    assert "On 1 task, some models have fewer repeats" in str(fm.rank_models(scores))
    assert "fewer repeats" not in str(fm.rank_models({k: v[1:] for k, v in scores.items()}))


def test_folds_are_averaged_first():
    scores = {"dataset": [0] * 4, "model": list("aaab"), "rmse": [1, 1, 10, 2]}
    ranking = fm.rank_models(scores)
    assert ranking.table["model"].tolist() == ["b", "a"]
    assert ranking.table["relative"] == pytest.approx([1, 2])
    assert "would need 6 tasks" in str(ranking)


def test_every_form_of_table(matrix, tmp_path):
    frame = pd.DataFrame(long(matrix)).sample(frac=1, random_state=0)
    frame.to_parquet(tmp_path / "scores.parquet")
    stream = pa.Table.from_pandas(frame).to_reader(7)
    expected = fm.rank_models(long(matrix)).table
    forms = [frame, pl.from_pandas(frame), stream, dd.from_pandas(frame, 3)]
    for data in (*forms, tmp_path / "scores.parquet"):
        assert fm.rank_models(data).table == expected


def test_the_groups_of_a_report(rng):
    y, by = rng.normal(size=1200), {"site": np.arange(1200) % 4, "year": np.arange(1200) % 3}
    report = fm.evaluate(y, {"far": y + 2, "near": y + 1}, by=by)
    table = fm.rank_models(report.groups, task=["site", "year"]).table
    assert table["relative"] == pytest.approx([1, 2])
    assert table["verdict"].tolist() == ["reference", "worse"]


def test_the_plot_joins_models_that_cannot_be_told_apart(matrix):
    ranking = fm.rank_models(long(matrix))
    dots, *bars = ranking.plot().data
    assert dots.x.tolist() == ranking.table["mean_rank"].tolist()
    assert [np.round(bar.y).tolist() for bar in bars] == [[0, 1]]


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (long([[1, 2], [3, np.nan]]), {}, "model 'b' is missing on the task '1'"),
        (
            {k: v[1:] for k, v in long([[1, 2], [3, 4]]).items()},
            {},
            "'a' is missing on the task '0'",
        ),
        ({"dataset": [0] * 3, "model": list("aab"), "rmse": [1, None, 2]}, {}, "'a' is missing"),
        ({"dataset": [0, 0], "model": ["a", None], "rmse": [1, 2]}, {}, "'model' has a missing"),
        (long([[1, 2]], "r2_loss"), {"score": "r2_loss"}, "does not tell whether"),
        (long([[-1, -2]], "test_rmse"), {"score": "test_rmse"}, "all its scores are negative"),
        (long([[1], [2]]), {}, "at least two models"),
        (long([[1, 2]]), {"baseline": "z"}, "baseline 'z' is none of the models"),
        (long([[1, 2]]), {"best": "max"}, "'best' parameter"),
        (long([[1, 2]]), {"task": "model"}, "different columns"),
    ],
)
def test_bad_calls(scores, options, message):
    with pytest.raises(ValueError, match=message):
        fm.rank_models(scores, **options)


def test_a_users_metric_keeps_its_direction(rng):
    y = rng.normal(size=200)
    within = fm.Metric("within", lambda y, p: abs(y - p) <= 1, best="high")
    report = fm.evaluate(y, {"poor": -y, "perfect": y}, by=np.arange(200) % 10, metrics=within)
    table = fm.rank_models(report.groups, task="group", score="within").table
    assert table["model"].tolist() == ["perfect", "poor"]
