"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

# An ndarray, a list, a pandas, polars or Arrow column or frame, a tensor: they share no protocol.
ArrayLike: TypeAlias = Any

# A float, or an ndarray with one for each group and output. Formulas are written once for both.
Value: TypeAlias = float | Floats
Condition: TypeAlias = bool | Flags
