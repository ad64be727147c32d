"""What a residual plot would show, in words."""

from fastmetrics._data.batch import Batch
from fastmetrics._data.parameters import check_share, omits_missing
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._engine.executor import applied_to, both, run
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.arguments import Arguments, require_one_model
from fastmetrics._tasks.diagnose.advice import suitable_scores
from fastmetrics._tasks.diagnose.dependence import is_sorted_by_outcome
from fastmetrics._tasks.diagnose.evidence import collect_evidence
from fastmetrics._tasks.diagnose.finding import Finding, Findings
from fastmetrics._tasks.diagnose.mean_faults import find_mean_faults
from fastmetrics._tasks.diagnose.noise import describe_noise
from fastmetrics._tasks.diagnose.quantile_faults import find_quantile_faults
from fastmetrics._tasks.diagnose.spread import collect_coverage, find_spread_fault
from fastmetrics._tasks.diagnose.trend import Design

_MIN_ROWS = 8


def diagnose(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    data: object = None,
    sample_weight: ArrayLike = None,
    quantile: float | None = None,
    nan_policy: str = "raise",
) -> Findings:
    """Find the patterns in the errors that are both large enough to matter and beyond chance.

    The rows are read once.

    Args:
        quantile: The level of the quantile that `y_pred` predicts, such as 0.9. By default, the
            predictions are judged as means.

    Returns:
        A list with a `Finding` for each pattern, and the model's faults first. The list prints as
        sentences, and has `to_pandas()` and `to_polars()`.

    >>> rng = np.random.default_rng(0)
    >>> p = rng.uniform(10, 100, 5000)
    >>> fm.diagnose(p + rng.normal(0, 2, 5000), p)
    []
    >>> [(f.kind, f.is_fault) for f in fm.diagnose(p * rng.normal(1, 0.05, 5000), 0.9 * p + 5.5)]
    [('slope', True), ('funnel', False)]
    """
    if quantile is not None:
        quantile = check_share("diagnose", "quantile", quantile, closed=False)
    omit = omits_missing("diagnose", nan_policy)
    arguments = require_one_model(
        "diagnose", Arguments(y_true, y_pred, data, sample_weight, omit=omit)
    )
    (kind,) = arguments.kinds()
    if quantile is not None and kind != POINT:
        raise ValueError("With quantile, give diagnose the predictions of that quantile alone.")
    return Findings(run(arguments.open(), read_findings(kind, quantile)))


def read_findings(kind: Kind, quantile: float | None = None) -> Reducer[list[Finding]]:
    """Of a source's only model, from one pass."""
    evidence, coverage = yield from both(
        applied_to(_as_point, collect_evidence()), collect_coverage(kind)
    )
    if Role.QUANTILES in kind.roles:
        quantile = 0.5  # their median stands for them
    totals, sample = evidence
    if len(sample.y_true) < _MIN_ROWS or totals.mse == 0:
        return []
    may_be_dependent = not is_sorted_by_outcome(sample.y_true, sample.y_pred)
    design = Design(sample.y_pred, sample.weights, may_be_dependent)
    if quantile is None:
        faults = find_mean_faults(evidence, design)
    else:
        faults = find_quantile_faults(evidence, design, quantile)
    scores = suitable_scores(evidence, quantile)
    findings = list(faults)
    if coverage:
        findings += find_spread_fault(coverage, sample, may_be_dependent)
    findings += describe_noise(evidence, scores, may_be_dependent)
    return sorted(findings, key=lambda finding: not finding.is_fault)


def _as_point(batch: Batch) -> Batch:
    return batch.with_points(batch.points)
