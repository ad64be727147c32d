"""Checks of shape, in scikit-learn's wording."""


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
            "reduce."
        )
    if shape[1:] == (0,):
        raise ValueError(
            f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            f"Give {name} a column."
        )


def check_lengths(lengths: list[int], names: str) -> None:
    if len(set(lengths)) > 1:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {lengths}. "
            f"Give {names} the same rows."
        )


def empty_input(name: str = "y_true") -> ValueError:
    return ValueError(
        "Found array with 0 sample(s) (shape=(0,)) while a minimum of 1 is required. "
        f"Give {name} and its predictions at least one row."
    )
