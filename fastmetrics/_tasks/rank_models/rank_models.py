"""Which model wins across many data sets, whatever their scales."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from fastmetrics._data.parameters import check_option
from fastmetrics._engine.definition import Definition, Direction
from fastmetrics._present.table import Table
from fastmetrics._present.text import count
from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._tasks.compare.settings import check_judging
from fastmetrics._tasks.compare.verdicts import judge
from fastmetrics._tasks.rank_models.direction import direction_of
from fastmetrics._tasks.rank_models.ranking import Ranking
from fastmetrics._tasks.rank_models.scores import read_scores
from fastmetrics._tasks.rank_models.statistics import count_wins, holm, relative_scores, sign_test


def rank_models(
    scores: Any,
    *,
    task: str | list[str] = "dataset",
    model: str = "model",
    score: str = "rmse",
    baseline: Hashable | None = None,
    best: Direction | None = None,
    confidence: float = 0.95,
    n_resamples: int = 2000,
    seed: int | None = 0,
) -> Ranking:
    """Rank models by their scores on many tasks, each of which has an equal say.

    The verdicts come from sign tests, and hold for all models at once.

    Args:
        scores: A table with a row for each model and task, in any form that `data=` takes, or a
            `Table` such as `report.groups`. Repeats, such as folds, are averaged first.
        task: The column that names the task, or a list of such columns.
        model: The column that names the model.
        score: The column of scores.
        baseline: The model that the others are judged against. The default is the best-ranked one.
        best: Whether a "low" or a "high" score is best, or one near "zero". By default, a column
            whose name holds that of a metric follows it, and in any other column low is best.

    Returns:
        A `Ranking`.

    >>> scores = {"dataset": [1, 1, 2, 2], "model": list("abab"), "r2": [0.5, 0.6, 0.9, 0.9]}
    >>> table = fm.rank_models(scores, score="r2").table
    >>> table["model"].tolist(), table["mean_rank"], table["verdict"].tolist()
    (['b', 'a'], array([1.25, 1.75]), ['reference', 'unclear'])
    """
    if best is not None:
        check_option("rank_models", "best", best, ("low", "high", "zero"))
    names, values, n_repeats = read_scores(scores, task, model, score)
    if best is None:
        stated = scores.directions if isinstance(scores, Table) else {}
        best = stated.get(str(score)) or direction_of(str(score), values)
    if len(names) < 2:
        raise ValueError(f"A ranking needs at least two models, and there is only {names[0]!r}.")
    if baseline is not None and baseline not in names:
        if str(baseline) not in names:  # a text file gives every name as text
            raise ValueError(f"The baseline {baseline!r:.80} is none of the models {names!r:.400}.")
        baseline = str(baseline)
    judging = check_judging("rank_models", names, baseline, confidence, n_resamples, seed)
    n_tasks, n_models = values.shape

    wins = count_wins(Definition((), best=best).badness(values))
    net_wins = (wins - wins.T).sum(axis=1)
    order = np.argsort(-net_wins, kind="stable")
    names, values, wins = [names[i] for i in order], values[:, order], wins[np.ix_(order, order)]
    reference = 0 if baseline is None else names.index(baseline)
    p_values = _test_pairs(wins, None if baseline is None else reference)
    is_clear = p_values[:, reference] <= 1 - judging.confidence
    clear_leads = np.where(is_clear, wins[:, reference] - wins[reference], 0.0)
    sizes = abs(values) if best == "zero" else values
    relative, relative_low, relative_high = relative_scores(sizes, reference, judging)
    table = {
        "model": np.fromiter(names, object, n_models),
        "mean_rank": (n_models + 1 - net_wins[order] / n_tasks) / 2,
        "win_rate": (1 + net_wins[order] / (n_tasks * (n_models - 1))) / 2,
        "relative": relative,
        "relative_low": relative_low,
        "relative_high": relative_high,
        "verdict": judge(clear_leads, clear_leads, "high", reference),
    }
    n_tests = math.comb(n_models, 2) if baseline is None else n_models - 1
    notes = _notes(relative, n_repeats, n_tests, judging.confidence)
    return Ranking(
        Table(table),
        str(score),
        best,
        names[reference],
        n_tasks,
        judging.confidence,
        notes,
        wins,
        p_values,
    )


def _test_pairs(wins: Integers, baseline: int | None) -> Floats:
    """Models by models. The pairs with a baseline that was named beforehand are a family apart."""
    p_values, pairs = np.ones(wins.shape), np.triu_indices(len(wins), 1)
    alone = sign_test(wins[pairs], wins.T[pairs])
    adjusted = holm(alone)
    if baseline is not None:
        with_baseline = np.equal(pairs, baseline).any(axis=0)
        adjusted[with_baseline] = holm(alone[with_baseline])
    p_values[pairs] = p_values.T[pairs] = adjusted
    return p_values


def _notes(relative: Floats, n_repeats: Floats, n_tests: int, confidence: float) -> list[str]:
    notes, n_tasks = [], len(n_repeats)
    if n_uneven := int(np.count_nonzero(np.ptp(n_repeats, axis=1))):
        notes.append(
            f"On {count(n_uneven, 'task')}, some models have fewer repeats than others. That is "
            "fair for seeds, but not if a model lacks a fold that the others were scored on."
        )
    if n_undefined := np.isnan(relative).sum():
        notes.append(
            f"There is no relative score for {count(n_undefined, 'model')}: a geometric mean needs "
            "the model's and the baseline's scores to be positive on every task."
        )
    n_needed = math.ceil(1 + math.log2(n_tests / (1 - confidence)))
    if n_tasks < n_needed:
        notes.append(f"Even a model that won every task would need {n_needed} tasks for a verdict.")
    return notes
