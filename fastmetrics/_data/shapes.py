"""Checks of shape, in scikit-learn's wording."""

MEMBERS_GO_LAST = (
    "Members and levels go along the last axis. If they are along another, name it, as in "
    "Ensemble(values, axis=0), or transpose the values, as np.moveaxis(values, 0, -1) does."
)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if not shape:
        raise TypeError(
            "Input should have at least 1 dimension i.e. satisfy `len(x.shape) > 0`, "
            f"got a scalar for {name}. Wrap it in a list."
        )
    if len(shape) > 2:
        raise ValueError(
            f"Found array with dim {len(shape)}, while dim <= 2 is required. "
            f"For a {name} like this, call evaluate(y_true, y_pred, axis=...) with the axes to "
            "reduce, compare(y_true, models, along=...) with the axis of time, or calibration. "
            "For other functions, select one series."
        )
    if shape[1:] == (0,):
        raise ValueError(
            f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            f"Give {name} a column."
        )


def check_lengths(lengths: list[int], names: str, advice: str = "") -> None:
    if len(set(lengths)) > 1:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {lengths}. "
            f"Give {names} the same rows. {advice}".rstrip()
        )


def empty_query() -> ValueError:
    return ValueError("The query gives no rows (0 samples). Check its filters and joins.")


def empty_input(name: str = "y_true") -> ValueError:
    return ValueError(
        "Found array with 0 sample(s) (shape=(0,)) while a minimum of 1 is required. "
        f"Give {name} and its predictions at least one row."
    )
