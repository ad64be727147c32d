"""Errors and warnings that several layers raise."""

import importlib
import sys
import warnings
from pathlib import Path
from typing import Any

_PACKAGE = str(Path(__file__).parents[1])


class InvalidParameterError(ValueError, TypeError):
    """An argument of the wrong type or value. It is both kinds of error, as scikit-learn's is."""


class UnknownNameError(ValueError, KeyError):
    """A metric or column that does not exist."""

    __str__ = ValueError.__str__  # KeyError's would put the message in quotes


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.split('.')[0]}. Install it, or run "
            f'pip install ".[{extra}]" in your clone of fastmetrics.'
        ) from error


def out_of_range(what: str = "A sum, square or ratio of these values") -> ValueError:
    return ValueError(
        f"{what} is outside float64's range (about 1e-308 to 1e308). "
        "Rescale the values or the weights."
    )


def no_rows(n_missing: float = 0) -> ValueError:
    if n_missing:
        return ValueError(f"No rows are left to score: {n_missing:,.0f} have a missing value.")
    return ValueError("Sample weights must contain at least one non-zero number.")


def too_much_weight() -> ValueError:
    return out_of_range("The sum of the weights")


def warn_undefined(message: str) -> None:
    """Warn, at the user's own line, with the class that scikit-learn users filter on."""
    try:
        from sklearn.exceptions import UndefinedMetricWarning as category
    except ImportError:
        category = UserWarning
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
