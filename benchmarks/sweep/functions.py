"""The plain functions, against scikit-learn, or else SciPy or a NumPy recipe."""

import inspect
import math
from functools import partial

import numpy as np
from sklearn import metrics as sk
from sklearn.metrics._regression import __ALL__ as DROP_INS

import fastmetrics as fm
from benchmarks.sweep import recipes
from benchmarks.sweep.floors import function_floor
from benchmarks.sweep.inputs import (
    CONTAINERS,
    DISTRIBUTIONS,
    DTYPES,
    VARYING,
    WEIGHTS,
    describe_shape,
    pick,
    size_between,
)
from benchmarks.sweep.trial import Contender, Trial

_MAX_LIST_VALUES = 2e6


def draw_drop_in(rng, max_values):
    """The target is 4x, or 2x on lists, where both sides must first convert."""
    name, container, distribution = (
        pick(rng, own) for own in (DROP_INS, CONTAINERS, DISTRIBUTIONS)
    )
    if name.startswith(("r2", "d2", "explained")):  # On a constant, the peer scores its rounding.
        distribution = pick(rng, VARYING)
    accepted = inspect.signature(getattr(fm, name)).parameters
    outputs = (size_between(rng, 3, 1000),) if "multioutput" in accepted else ()
    if rng.random() > 0.35:
        outputs = ()
    most = min(max_values, _MAX_LIST_VALUES) if container == "list" else max_values
    shape = (size_between(rng, 10, most / math.prod(outputs)), *outputs)
    dtypes = pick(rng, [own for own in DTYPES if "f2" not in own or container != "nullable"])
    values = [DISTRIBUTIONS[distribution](rng, shape).astype(dtype) for dtype in dtypes]
    arrays = [CONTAINERS[container](own) for own in values]
    options = {"power": pick(rng, [0, 1.5, 3])} if "power" in accepted else {}
    label = f"{name}{options or ''}, {describe_shape(shape)}, {'/'.join(dtypes)}"
    weights = pick(rng, WEIGHTS) if "sample_weight" in accepted else "unweighted"
    if weights != "unweighted":
        options["sample_weight"] = WEIGHTS[weights](rng, shape[0])
    peer = partial(_in_scikit_learn, name, **options)
    return Trial(
        f"{label}, {container}, {distribution}, {weights}",
        math.prod(shape),
        Contender(partial(getattr(fm, name), *arrays, **options)),
        {"scikit-learn": Contender(partial(peer, *arrays))},
        partial(function_floor, name, arrays, options),
        target=2 if container == "list" else 4,
        reference=Contender(partial(peer, *(own.astype("f8") for own in values))),
    )


def _in_scikit_learn(name, *arrays, **options):
    try:
        return getattr(sk, name)(*arrays, **options)
    except ZeroDivisionError:  # at its last step, if the truth happens to be constant
        return np.nan


def draw_other(rng, max_values):
    name, distribution = pick(rng, recipes.NUMPY), pick(rng, VARYING)
    n, dtypes = size_between(rng, 10, max_values), pick(rng, DTYPES)
    y, p = (DISTRIBUTIONS[distribution](rng, n).astype(dtype) for dtype in dtypes)
    arguments, options = recipes.EXTRAS.get(name, lambda y, p: ((y, p), {}))(y, p)
    widened = {key: own.astype("f8") if own is y else own for key, own in options.items()}
    recipe, read = recipes.NUMPY[name], recipes.READERS.get(name, np.asarray)
    return Trial(
        f"{name}, {n:,}, {'/'.join(dtypes)}, {distribution}",
        n,
        Contender(partial(getattr(fm, name), *arguments, **options), read),
        {"NumPy or SciPy": Contender(partial(recipe, *arguments, **options))},
        partial(function_floor, name, arguments, options),
        reference=Contender(
            partial(recipe, *(own.astype("f8") for own in arguments), **widened), read
        ),
    )
