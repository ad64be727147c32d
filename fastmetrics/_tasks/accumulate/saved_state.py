"""The Accumulator's saved state, format version 2. docs/streaming.md describes it."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._data.label_types import labels_of_objects
from fastmetrics._engine.histograms import Bins, Histograms
from fastmetrics._engine.request import Request, request_for
from fastmetrics._engine.summary import Summary
from fastmetrics._tasks.accumulate.saved_labels import UNSTATED, load_labels, save_labels, storable

FORMAT, VERSION = "fastmetrics.Accumulator", 2
_BIN_TYPES = {"series": "i8", "edges": "f8", "weights": "f8", "counts": "i8"}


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
    if saved.get("version") not in (1, VERSION):
        raise ValueError(
            f"This Accumulator was saved in format version {saved.get('version')!r}, but this "
            f"release reads versions 1 to {VERSION}. Upgrade fastmetrics."
        )
    try:
        if saved["checksum"] != _checksum({k: v for k, v in saved.items() if k != "checksum"}):
            raise ValueError("its checksum does not match")
        # Exactly the saved metrics, although "all" may have grown since.
        names = tuple(name for name in saved["metrics"] if name != "all")
        request = request_for(names, "all" in saved["metrics"])
        rows = saved["rows"]
        if rows and saved["version"] == 1:
            rows = _from_version_1(rows)
        return request, saved["nan_policy"], rows and _load_summary(request, rows)
    except (ValueError, TypeError, LookupError, OverflowError, AttributeError) as error:
        raise ValueError(f"This saved Accumulator is damaged or was edited: {error}") from None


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
    outputs = None
    if summary.output_names is not None:
        outputs = save_labels(storable(labels_of_objects(list(summary.output_names))))
    return {
        "n_groups": len(states),
        "n_outputs": summary.n_outputs,
        "outputs": outputs,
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
    shape = int(rows["n_groups"]), int(rows["n_outputs"])
    states = np.concatenate(
        [
            np.array(rows["state"][name], np.float64).reshape(*shape, place.stop - place.start)
            for name, place in request.plan.fields().items()
        ],
        axis=2,
    )
    histograms = None
    if request.quantiles:
        bins = Bins(*(np.array(rows["histograms"][n], dtype) for n, dtype in _BIN_TYPES.items()))
        histograms = Histograms(weighted=rows["histograms"]["weighted"], bins=bins)
    labels = [load_labels(key) for key in rows["keys"]]
    names = tuple(key["name"] for key in rows["keys"])
    outputs = rows["outputs"] and list(load_labels(rows["outputs"]).as_array())
    return Summary(request.plan, states, labels, names, histograms, True, outputs)


def _from_version_1(rows: Mapping[str, Any]) -> dict[str, Any]:
    """It had no names for outputs and no order of categories, and kept zoned times in UTC."""
    keys = [
        {**key, "zone": UNSTATED if key["type"].startswith("datetime") else None, "positions": None}
        for key in rows["keys"]
    ]
    return {**rows, "keys": keys, "outputs": None}
