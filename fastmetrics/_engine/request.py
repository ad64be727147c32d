"""Several metrics at once: the plan that they share, and the passes that measure them."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from fastmetrics._data.batch import Batch, ungrouped
from fastmetrics._data.keys import regroup
from fastmetrics._data.roles import POINT, Kind
from fastmetrics._engine import crossing
from fastmetrics._engine.definition import Definition, FurtherNeed
from fastmetrics._engine.executor import applied_to, both, run, together
from fastmetrics._engine.mean_baseline import statistics_for_the_mean
from fastmetrics._engine.measured import FirstPass, Measured
from fastmetrics._reducers.cache import cache_rows
from fastmetrics._reducers.domains import MINIMA
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.quantiles import begins_with_histograms
from fastmetrics._reducers.summary import Summary, summarise_rows
from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.source import IN_MEMORY, Access, InMemory


class Measurement(NamedTuple):
    summary: Summary
    overall: Measured
    by_group: Measured | None


class Request:
    """With `everything`, a metric whose domain the data leaves is dropped and not an error.

    `kinds` are the distinct kinds of prediction that the metrics were chosen for.
    """

    def __init__(
        self,
        metrics: Mapping[str, Definition],
        everything: bool = False,
        kinds: tuple[Kind, ...] = (POINT,),
    ) -> None:
        self.metrics, self.everything, self.kinds = metrics, everything, kinds
        self.names = tuple(metrics)
        statistics = [statistic for metric in metrics.values() for statistic in metric.statistics]
        statistics += statistics_for_the_mean(statistics)
        if any(len(kind.levels) > 1 for kind in kinds):
            statistics.append(crossing.CROSSED_ROWS)
        domains = [own.domain.of_metric(name) for name, own in metrics.items() if own.domain]
        if domains:
            statistics += MINIMA
        # For baselines, which may leave a metric's domain where a model may not.
        self.lenient_plan = Plan(dict.fromkeys(statistics), lenient=True)
        self.plan = Plan(self.lenient_plan.statistics, () if everything else domains)
        self._further: dict[type[FurtherNeed], list[FurtherNeed]] = {}
        for need in dict.fromkeys(n for metric in metrics.values() for n in metric.further_needs):
            self._further.setdefault(type(need), []).append(need)
        self.uses_histograms = any(need_type.uses_histograms for need_type in self._further)

    def check_streams(self, reader: str) -> None:
        """Refuse the metrics that need more than one read, on behalf of what allows only one."""
        if names := [name for name, metric in self.metrics.items() if not metric.streams]:
            raise ValueError(
                f"{' and '.join(names)} cannot be found in one read, which is all that {reader} "
                "gets. Pass the rows to evaluate as arrays, a frame or files."
            )

    def approximate_names(self, access: Access) -> tuple[str, ...]:
        if access.rereadable:
            return ()
        return tuple(
            name
            for name, metric in self.metrics.items()
            if any(need.uses_histograms for need in metric.further_needs)
        )

    def measure(self, access: Access, lenient: bool = False) -> Reducer[Measurement]:
        """All that the metrics need, overall and for the batches' groups."""
        if not access.rereadable:
            self.check_streams("a stream")
        plan = self.lenient_plan if lenient else self.plan
        first = summarise_rows(plan, self.uses_histograms and begins_with_histograms(access))
        if not (self._further and access.worth_caching):
            return (yield from self.measure_further((yield from first), access))
        summary, cache = yield from both(first, cache_rows())
        if (rows := cache.joined(summary.labels)) is not None:
            return run(InMemory(rows), self.measure_further(summary, IN_MEMORY))
        return (yield from self.measure_further(summary, access))

    def measure_further(self, summary: Summary, access: Access) -> Reducer[Measurement]:
        """`measure`, from the summary of a first pass."""
        if not summary.labels:
            return Measurement(summary, (yield from self._complete(summary, access)), None)
        overall = self._complete(summary.pooled(), access)
        by_group = self._complete(summary, access)
        if not self._further:  # spares short input the cost of sharing passes that never come
            return Measurement(summary, (yield from overall), (yield from by_group))
        measured = yield from both(
            applied_to(ungrouped, overall), applied_to(partial(regroup, summary.labels), by_group)
        )
        return Measurement(summary, *measured)

    def scores(self, measured: Measured) -> dict[str, Floats]:
        """Each is groups by models by outputs."""
        return {name: measured.score(metric) for name, metric in self.metrics.items()}

    def _complete(self, summary: Summary, access: Access) -> Reducer[Measured]:
        measured = Measured.of(summary.plan, summary.states, summary.names.models)
        if not summary.is_tile:  # tiles are checked together, once they are joined
            crossing.check_models(measured)
        if self._further:
            first = FirstPass(summary, measured, access)
            found = yield from together(
                need_type.measure_all(needs, first) for need_type, needs in self._further.items()
            )
            for needs, values in zip(self._further.values(), found, strict=True):
                measured.values.update(zip(needs, values, strict=True))
        return measured


def measure_batch(request: Request, batch: Batch, lenient: bool = False) -> Measurement:
    return run(InMemory(batch), request.measure(IN_MEMORY, lenient))
