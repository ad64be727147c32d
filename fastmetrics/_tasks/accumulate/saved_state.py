"""The Accumulator's saved state, format version 1. docs/streaming.md describes it."""

import itertools
import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._data.labels import Labels
from fastmetrics._engine.histograms import Bins, Histograms
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.request import Request, request_for
from fastmetrics._engine.summary import Summary

FORMAT, VERSION = "fastmetrics.Accumulator", 1
_BIN_TYPES = {"series": "i8", "edges": "f8", "weights": "f8", "counts": "i8"}


def storable(labels: Labels) -> Labels:
    """Labels that JSON has no type for, such as intervals, become their text."""
    if labels.values.dtype.kind != "O" or set(map(type, labels.values)) <= {str, int, float}:
        return labels
    values = [label if type(label) in (int, float) else str(label) for label in labels.values]
    return labels._replace(values=np.fromiter(values, object, len(values)))


def settings_of(request: Request, omit: bool) -> tuple[list[str], str]:
    return [*request.names, *["all"] * request.everything], "omit" if omit else "raise"


def save(request: Request, omit: bool, summary: Summary | None) -> dict[str, Any]:
    metrics, nan_policy = settings_of(request, omit)
    saved = {"format": FORMAT, "version": VERSION, "metrics": metrics, "nan_policy": nan_policy}
    saved["rows"] = summary and _save_summary(summary)
    return {**saved, "checksum": _checksum(saved)}


def load(saved: Mapping[str, Any]) -> tuple[Request, str, Summary | None]:
    if not isinstance(saved, Mapping) or saved.get("format") != FORMAT:
        raise ValueError("This is not a saved Accumulator: pass what to_dict returned.")
    if saved.get("version") != VERSION:
        raise ValueError(
            f"This Accumulator was saved in format version {saved.get('version')!r}, but this "
            f"release reads version {VERSION}. Upgrade fastmetrics."
        )
    try:
        if saved["checksum"] != _checksum({k: v for k, v in saved.items() if k != "checksum"}):
            raise ValueError("its checksum does not match")
        # Exactly the saved metrics, although "all" may have grown since.
        names = tuple(name for name in saved["metrics"] if name != "all")
        request = request_for(names, "all" in saved["metrics"])
        return request, saved["nan_policy"], saved["rows"] and _load_summary(request, saved["rows"])
    except (ValueError, TypeError, LookupError, OverflowError, AttributeError) as error:
        raise ValueError(f"This saved Accumulator is damaged or was edited: {error}") from None


def _checksum(content: Mapping[str, Any]) -> int:
    # Other JSON writers reorder keys and write 1.0 as 1, so neither may matter here.
    plain = json.loads(json.dumps(content), parse_int=float)
    text = json.dumps(plain, sort_keys=True, separators=(",", ":"))
    return zlib.crc32(text.encode())


def _fields(plan: Plan) -> dict[str, slice]:
    """Where each named part of a state lies, so that no saved state depends on that."""
    steps = [f"{how} {what} {parameter + 0.0!r}".lower() for how, what, parameter in plan.steps]
    bounds = itertools.pairwise([0, 1, 2, *plan.offsets, plan.width])
    names = ["n", "n_missing", "weight", *steps]
    return {name: slice(*ends) for name, ends in zip(names, bounds, strict=True)}


def _save_summary(summary: Summary) -> dict[str, Any]:
    # A sum outside its metric's domain is not finite; adding 0 turns -0 into 0.
    states = np.where(np.isfinite(summary.states), summary.states + 0.0, np.array(None))
    histograms = None
    if summary.histograms:
        bins = summary.histograms.bins()
        bins = bins.where(np.lexsort((bins.edges, bins.series)))
        histograms = {name: values.tolist() for name, values in bins._asdict().items()}
        histograms["weighted"] = summary.histograms.weighted
    return {
        "n_groups": len(states),
        "n_outputs": summary.n_outputs,
        "keys": [
            {"name": name, **_save_labels(labels)}
            for name, labels in zip(summary.key_names, summary.labels, strict=True)
        ],
        "state": {
            name: states[..., place].ravel().tolist()
            for name, place in _fields(summary.plan).items()
        },
        "histograms": histograms,
    }


def _load_summary(request: Request, rows: Mapping[str, Any]) -> Summary:
    shape = int(rows["n_groups"]), int(rows["n_outputs"])
    states = np.concatenate(
        [
            np.array(rows["state"][name], np.float64).reshape(*shape, place.stop - place.start)
            for name, place in _fields(request.plan).items()
        ],
        axis=2,
    )
    histograms = None
    if request.quantiles:
        bins = Bins(*(np.array(rows["histograms"][n], dtype) for n, dtype in _BIN_TYPES.items()))
        histograms = Histograms(weighted=rows["histograms"]["weighted"], bins=bins)
    labels = [_load_labels(key) for key in rows["keys"]]
    names = tuple(key["name"] for key in rows["keys"])
    return Summary(request.plan, states, labels, names, histograms, has_input=True)


def _save_labels(labels: Labels) -> dict[str, Any]:
    # As text, because JSON readers round large integers and have no infinity.
    dtype = labels.values.dtype
    if dtype.kind == "O":
        texts = [json.dumps(label) for label in labels.values]
    else:
        plain = labels.values.astype(np.int64 if dtype.kind in "bmM" else dtype)
        texts = list(map(repr, plain.tolist()))
    values = [None if gone else text for text, gone in zip(texts, labels.missing, strict=True)]
    return {"type": dtype.name, "values": values}


def _load_labels(key: Mapping[str, Any]) -> Labels:
    dtype = np.dtype(key["type"])
    parse: Any = {"O": json.loads, "f": float}.get(dtype.kind, int)
    values = np.array([parse("0" if text is None else text) for text in key["values"]], dtype)
    return Labels(values, np.array([text is None for text in key["values"]], bool))
