"""One conclusion about a model's errors."""

import html
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._present.table import Table

_FAULTS = frozenset({"worse_than_mean", "bias", "slope", "curvature", "spread"})
_HEADINGS = {
    True: "Faults of the model:",
    False: "Not shown to be faults of the model:",
}
_NOTHING = "No pattern in the errors is both large enough to matter and beyond chance."
_WIDTH = 100


@dataclass(frozen=True)
class Finding:
    """One pattern in the errors, as `diagnose` returns it.

    These kinds are faults of the model. Each has its own measure of size:

    - `worse_than_mean`: the MSE over that of predicting the mean
    - `bias`: `mean(y_pred - y_true)`, or how far a predicted quantile is above the true one
    - `slope`: the slope of the truth on the prediction, which should be 1
    - `curvature`: how far the residuals' trend bends, in their standard deviations
    - `spread`: the share of truths inside a predicted distribution's central interval

    These describe the noise or the targets, and a perfect model can show them too:

    - `heavy_tails`: RMSE / MAE, or the same about the mean residual if that is larger
    - `funnel`: the residuals' widest spread over their narrowest, among fifths of the predictions
    - `targets_near_zero`: the share of rows that make MAPE meaningless

    `possible_bias`, `possible_slope` and `possible_spread` are large effects that dependent rows
    cannot tell from chance. They do not count as faults.

    Attributes:
        kind: One of the names above.
        size: How large the pattern is.
        message: What was found and what to try, in sentences.

    >>> y = np.arange(100.0, 200)
    >>> finding = fm.diagnose(y, y + 3 + np.sin(y))[0]
    >>> finding.kind, round(finding.size, 1), finding.is_fault
    ('bias', 3.0, True)
    """

    kind: str
    size: float
    message: str

    @property
    def is_fault(self) -> bool:
        """True where the model can be improved; False where this describes the noise or targets."""
        return self.kind in _FAULTS

    @property
    def title(self) -> str:
        """Its kind, in words."""
        return self.kind.replace("_", " ").capitalize()

    def __str__(self) -> str:
        return self.message


class Findings(list[Finding]):
    """What `diagnose` returns: a list that prints as sentences, and can become a data frame."""

    def __str__(self) -> str:
        lines = [
            textwrap.fill(f"{own.title}: {own}", _WIDTH, subsequent_indent="  ") for own in self
        ]
        return "\n".join(lines) or _NOTHING

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        sections = []
        for is_fault, heading in _HEADINGS.items():
            items = [
                f"<li><strong>{html.escape(own.title)}.</strong> {html.escape(own.message)}</li>"
                for own in self
                if own.is_fault == is_fault
            ]
            if items:
                sections.append(f"<p>{heading}</p><ul>{''.join(items)}</ul>")
        return "".join(sections) or f"<p>{_NOTHING}</p>"

    def to_pandas(self) -> Any:
        return self._as_table().to_pandas()

    def to_polars(self) -> Any:
        return self._as_table().to_polars()

    def _as_table(self) -> Table:
        types = {"kind": object, "is_fault": bool, "size": float, "message": object}
        return Table(
            {name: np.array([getattr(own, name) for own in self], t) for name, t in types.items()}
        )
