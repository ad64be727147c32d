"""From a block of predicted distributions to point predictions and the sums of row scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics._data.bad_values import describe_fault, first_bad_cell
from fastmetrics._data.batch import Batch, Prediction
from fastmetrics._data.distributions import Formula, RowScore, as_point, make_scorer, name_of
from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import Role
from fastmetrics._reducers.row_scores import count_flags, sum_scores
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Flags, Floats


class Summed(NamedTuple):
    points: list[Input]  # of each model, unless they were not asked for
    sums: Floats  # models by outputs by scores
    n_rows: Floats  # models by outputs, like the next
    weights: Floats


class Written(NamedTuple):
    points: list[Input]  # of each model
    scores: list[Floats]  # of each model: scores by outputs by rows


class DistributionScorer:
    """Finds all of a batch's row scores from one read of each model, a block of rows at a time."""

    def __init__(self, batch: Batch, scores: Sequence[RowScore]) -> None:
        self._batch, self._scores = batch, scores
        self._scorers = [make_scorer(batch.truth, own, scores, batch.omit) for own in batch.models]
        # Where all rows count alike, storing their scores would take longer than finding them.
        self.can_add_up = not (batch.groups or batch.where or batch.gaps) and batch.skip is None

    def add_up(self, start: int, stop: int, with_points: bool) -> Summed | None:
        """The sums straight from the kernel. None if a row is missing or needs an explanation."""
        batch, points, sums = self._batch, [], []
        weights = batch.weights.column if batch.weights else None
        for model, scorer in zip(batch.models, self._scorers, strict=True):
            found = scorer.add_up(start, stop, weights, with_points and Role.POINT not in model)
            if found is None:
                return None
            own_sums, own_points = found
            sums.append(own_sums)
            if own_points is not None:
                points.append(as_point(own_points, model))
            elif with_points:
                points.append(model[Role.POINT].between(start, stop))
        totals = np.array(sums)
        return Summed(points, totals[..., :-2], totals[..., -2], totals[..., -1])

    def write(self, block: Batch, start: int) -> Written:
        """Each row's scores, and its point, which is NaN if it is missing. Bad input raises."""
        points, scores = [], []
        for model, scorer in zip(block.models, self._scorers, strict=True):
            written, is_valid = scorer.write(start, start + block.n_rows)
            if not is_valid:
                self._check(block, model, written[0])
            if is_valid and Role.POINT in model:  # it may have more digits than the copy
                points.append(model[Role.POINT])
            else:
                points.append(as_point(written[0], model))
            scores.append(written[1:])
        return Written(points, scores)

    def sum_written(self, scores: list[Floats], block: Batch, counted: Flags | None) -> Floats:
        """Groups by models by outputs by scores. `counted` is None if all rows count."""
        if counted is not None:
            for of_model in scores:
                np.copyto(of_model, 0, where=~counted)
        sums = np.empty((block.n_groups, block.n_models, block.n_outputs, len(self._scores)))
        for add, is_flag in ((sum_scores, False), (count_flags, True)):
            if places := [i for i, own in enumerate(self._scores) if own.is_flag == is_flag]:
                found = add([of_model[place] for of_model in scores for place in places], block)
                found = found.reshape(block.n_groups, block.n_models, len(places), block.n_outputs)
                sums[..., places] = found.swapaxes(2, 3)
        return sums

    def _check(self, block: Batch, model: Prediction, points: Floats) -> None:
        """Raise for the first invalid row that takes part."""
        point = as_point(points, model)
        if (cell := first_bad_cell(point, range(block.n_rows), block.omit, block.where)) is None:
            return
        row, output = cell
        if fault := describe_fault(block.truth, model, cell, block.omit, block.locate):
            raise ValueError(fault)
        where = f"{name_of(model)} at {block.locate(row)}"
        if Role.MEMBERS in model and RowScore(Formula.FAIR_CRPS) in self._scores:
            members = model[Role.MEMBERS].values_at(np.array([row]))[output :: block.n_outputs]
            if np.count_nonzero(~np.isnan(members)) == 1:
                raise ValueError(
                    f"The fair CRPS needs at least two members, and there is one in {where}. "
                    "Use crps, which for one member is the absolute error."
                )
        raise out_of_range(f"A score of {where}")


def as_points(block: Batch, points: list[Input]) -> Batch:
    return replace(block, models=tuple({Role.POINT: point} for point in points))
