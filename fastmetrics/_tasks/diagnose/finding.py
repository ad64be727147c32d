"""One conclusion about a model's errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._present.table import Table

_FAULTS = frozenset({"worse_than_mean", "bias", "slope", "curvature"})


@dataclass(frozen=True)
class Finding:
    """One pattern in the errors: its `kind`, its `size`, and a `message` on what to try.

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

    def __str__(self) -> str:
        return self.message


class Findings(list[Finding]):
    """What `diagnose` returns: a list that can also become a data frame."""

    def to_pandas(self) -> Any:
        return self._as_table().to_pandas()

    def to_polars(self) -> Any:
        return self._as_table().to_polars()

    def _as_table(self) -> Table:
        types = {"kind": object, "is_fault": bool, "size": float, "message": object}
        return Table(
            {name: np.array([getattr(own, name) for own in self], t) for name, t in types.items()}
        )
