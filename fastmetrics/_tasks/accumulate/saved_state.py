"""The Accumulator's saved state, format version 2. docs/streaming.md describes it."""

import contextlib
import json
import pickle
import zlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastmetrics._data.batch import AxisNames
from fastmetrics._data.label_types import labels_of_objects
from fastmetrics._data.layout import Axis
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._engine.request import Request
from fastmetrics._metrics.names import define_all, is_built_in
from fastmetrics._metrics.user_metric import Metric
from fastmetrics._reducers.histograms import Bins, Histograms
from fastmetrics._reducers.summary import Summary
from fastmetrics._tasks.accumulate.saved_grid import load_grid, save_grid
from fastmetrics._tasks.accumulate.saved_labels import UNSTATED, load_labels, save_labels, storable

FORMAT, VERSION = "fastmetrics.Accumulator", 2
_PICKLED_METRICS = "pickled_metrics"
_BIN_TYPES = {"series": "i8", "edges": "f8", "weights": "f8", "counts": "i8"}


class Contents(NamedTuple):
    request: Request
    nan_policy: str
    has_defaults: bool  # no metrics were named
    summary: Summary | None
    axis: Axis


def metric_names(request: Request) -> list[str]:
    return [*request.names, "all"] if request.everything else list(request.names)


def save(contents: Contents) -> dict[str, Any]:
    request, nan_policy, has_defaults, summary, axis = contents
    metrics = metric_names(request)
    saved: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "metrics": metrics,
        "nan_policy": nan_policy,
    }
    saved["has_defaults"] = has_defaults
    if axis is not None:
        saved["axis"] = list(axis)
    saved["kinds"] = [
        {"roles": [role.value for role in kind.roles], "levels": list(kind.levels)}
        for kind in request.kinds
    ]
    saved["own_metrics"] = [name for name in request.names if not is_built_in(name)]
    saved["rows"] = summary and _save_summary(summary)
    return {**saved, "checksum": _checksum(saved)}


def save_for_pickle(contents: Contents) -> dict[str, Any]:
    """With those of the user's metrics that pickle can refer to, so that a worker can go on."""
    pickled = []
    for definition in contents.request.metrics.values():
        if definition.user_metric is not None:
            with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
                pickled.append(pickle.dumps(definition.user_metric))
    return {**save(contents), _PICKLED_METRICS: pickled}


def load_from_pickle(saved: Mapping[str, Any]) -> Contents:
    """A metric whose code is absent can still be merged and saved again, but not scored."""
    metrics = [_without_code(name) for name in saved.get("own_metrics", [])]
    for pickled in saved.get(_PICKLED_METRICS, []):
        with contextlib.suppress(ImportError, AttributeError):
            metrics.append(pickle.loads(pickled))
    return load({key: value for key, value in saved.items() if key != _PICKLED_METRICS}, metrics)


def load(saved: Mapping[str, Any], own_metrics: Iterable[Metric]) -> Contents:
    if not isinstance(saved, Mapping) or saved.get("format") != FORMAT:
        raise ValueError("This is not a saved Accumulator: pass what to_dict returned.")
    if saved.get("version") not in (1, VERSION):
        raise ValueError(
            f"This Accumulator was saved in format version {saved.get('version')!r}, but this "
            f"release reads versions 1 to {VERSION}. Upgrade fastmetrics."
        )
    try:
        if saved["checksum"] != _checksum({k: v for k, v in saved.items() if k != "checksum"}):
            raise ValueError("its checksum does not match")
        supplied = _supply(saved.get("own_metrics", []), own_metrics)
        # Exactly the saved metrics, although "all" may have grown since.
        metrics = [supplied.get(name, name) for name in saved["metrics"] if name != "all"]
        kinds = tuple(map(_load_kind, saved["kinds"])) if "kinds" in saved else (POINT,)
        request = Request(define_all(metrics, kinds=kinds), "all" in saved["metrics"], kinds)
        rows = saved["rows"]
        if rows and saved["version"] == 1:
            rows = _from_version_1(rows)
        summary = rows and _load_summary(request, rows)
        axis = None
        if "axis" in saved:  # some JSON writers turn 1 into 1.0
            axis = tuple(own if isinstance(own, str) else int(own) for own in saved["axis"])
        has_defaults = saved.get("has_defaults", False)
        return Contents(request, saved["nan_policy"], has_defaults, summary, axis)
    except _AbsentMetricError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, AttributeError) as error:
        raise ValueError(f"This saved Accumulator is damaged or was edited: {error}") from None


class _AbsentMetricError(ValueError):
    """A metric of the user's own is needed, but only its name and sums were saved."""


def _supply(names: list[str], given: Iterable[Metric]) -> dict[str, Metric]:
    """`given` may be the whole list that the accumulator was made with."""
    by_name = {own.name: own for own in given if isinstance(own, Metric)}
    return {name: by_name.get(name) or _refuse(name) for name in names}


def _without_code(name: str) -> Metric:
    return Metric(name, partial(_refuse, name), finish=partial(_refuse, name))


def _refuse(name: str, *values: object) -> NoReturn:
    raise _AbsentMetricError(
        f"A saved state holds the sums of your metric {name!r}, but not its code. Supply it, as in "
        "Accumulator.from_dict(saved, metrics=[metric]), or merge into an Accumulator that has it."
    )


def _checksum(content: Mapping[str, Any]) -> int:
    # Other JSON writers reorder keys and write 1.0 as 1, so neither may matter here.
    plain = json.loads(json.dumps(content), parse_int=float)
    text = json.dumps(plain, sort_keys=True, separators=(",", ":"))
    return zlib.crc32(text.encode())


def _save_summary(summary: Summary) -> dict[str, Any]:
    # A sum outside its metric's domain is not finite; adding 0 turns -0 into 0.
    states = np.where(np.isfinite(summary.states), summary.states + 0.0, np.array(None))
    histograms = None
    if summary.histograms:
        bins = summary.histograms.bins()
        bins = bins.where(np.lexsort((bins.edges, bins.cells)))
        histograms = {name: values.tolist() for name, values in zip(_BIN_TYPES, bins, strict=True)}
        histograms["weighted"] = summary.histograms.weighted
    grid = {"grid": save_grid(summary.names.grid)} if summary.names.grid else {}
    periods = {"period_keys": list(summary.period_keys)} if summary.period_keys else {}
    return {
        **grid,
        **periods,
        "n_groups": len(states),
        "n_models": summary.n_models,
        "n_outputs": summary.n_outputs,
        "models": _save_models(summary.names.models),
        "outputs": _save_names(summary.names.outputs),
        "keys": [
            {"name": name, **save_labels(labels)}
            for name, labels in zip(summary.key_names, summary.labels, strict=True)
        ],
        "state": {
            name: states[..., place].ravel().tolist()
            for name, place in summary.plan.fields().items()
        },
        "histograms": histograms,
    }


def _load_summary(request: Request, rows: Mapping[str, Any]) -> Summary:
    shape = int(rows["n_groups"]), int(rows.get("n_models", 1)), int(rows["n_outputs"])
    states = np.concatenate(
        [
            np.array(rows["state"][name], np.float64).reshape(*shape, place.stop - place.start)
            for name, place in request.plan.fields().items()
        ],
        axis=-1,
    )
    histograms = None
    if request.uses_histograms:
        bins = Bins(*(np.array(rows["histograms"][n], dtype) for n, dtype in _BIN_TYPES.items()))
        histograms = Histograms(weighted=rows["histograms"]["weighted"], bins=bins)
    labels = [load_labels(key) for key in rows["keys"]]
    names = tuple(key["name"] for key in rows["keys"])
    grid = load_grid(rows["grid"]) if "grid" in rows else None
    axis_names = AxisNames(_load_models(rows.get("models")), _load_names(rows.get("outputs")), grid)
    period_keys = tuple(rows.get("period_keys", ()))
    return Summary(
        request.plan, states, labels, names, histograms, True, axis_names, period_keys=period_keys
    )


def _load_kind(saved: Mapping[str, Any]) -> Kind:
    return Kind(tuple(map(Role, saved["roles"])), tuple(map(float, saved["levels"])))


def _save_names(names: Sequence[Hashable] | None) -> dict[str, Any] | None:
    return None if names is None else save_labels(storable(labels_of_objects(list(names))))


def _load_names(saved: Mapping[str, Any] | None) -> tuple[Hashable, ...] | None:
    return None if saved is None else tuple(load_labels(saved).as_array().tolist())


def _save_models(names: Sequence[Hashable] | None) -> list[dict[str, Any] | None] | None:
    """Each by itself, because one column would turn the 3 of a grid (0.5, 3) into 3.0."""
    return None if names is None else [_save_names([name]) for name in names]


def _load_models(
    saved: list[Mapping[str, Any]] | Mapping[str, Any] | None,
) -> tuple[Hashable, ...] | None:
    if not isinstance(saved, list):  # they may also be saved as one column
        return _load_names(saved)
    return tuple(name for own in saved for name in _load_names(own) or ())


def _from_version_1(rows: Mapping[str, Any]) -> dict[str, Any]:
    """It had no order of categories, and held zoned times in UTC."""
    keys = [
        {**key, "zone": UNSTATED if key["type"].startswith("datetime") else None, "positions": None}
        for key in rows["keys"]
    ]
    return {**rows, "keys": keys}
