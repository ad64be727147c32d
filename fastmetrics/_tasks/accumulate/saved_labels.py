"""Labels in a saved state. Each is text, as JSON readers round large integers and lack infinity."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from fastmetrics._data.labels import Labels
from fastmetrics._data.zones import UNSTATED_ZONE, zone_name, zone_named

UNSTATED = "unstated"  # in place of the name of a zone
_STORED_TYPES = {str, int, float, bool, Decimal}


def storable(labels: Labels) -> Labels:
    """Labels of a type that cannot be saved, such as intervals, become their text."""
    return _as_text(labels, _STORED_TYPES)


def as_saved_before(labels: Labels, known: Labels) -> Labels:
    """Version 1 saved Decimals as their text, and further rows must join those groups."""
    return _as_text(labels, _STORED_TYPES - {Decimal}) if known.family() == "text" else labels


def save_labels(labels: Labels) -> dict[str, Any]:
    dtype = labels.values.dtype
    if dtype.kind == "O":
        texts = [json.dumps(label, default=_tag_decimal) for label in labels.values]
    else:
        plain = labels.values.astype(np.int64 if dtype.kind in "bmM" else dtype)
        texts = list(map(str, plain.tolist()))
    zone = positions = None
    if labels.zone is not None:
        zone = UNSTATED if labels.zone is UNSTATED_ZONE else zone_name(labels.zone)
    if labels.positions is not None:
        positions = list(map(str, labels.positions.tolist()))
    values = [None if gone else text for text, gone in zip(texts, labels.missing, strict=True)]
    return {"type": dtype.name, "values": values, "zone": zone, "positions": positions}


def load_labels(saved: Mapping[str, Any]) -> Labels:
    dtype = np.dtype(saved["type"])
    texts = ["0" if text is None else text for text in saved["values"]]
    if dtype.kind == "O":
        values = np.array([json.loads(text, object_hook=_untag_decimal) for text in texts], dtype)
    else:
        values = np.array(texts if dtype.kind == "f" else list(map(int, texts)), dtype)
    zone = positions = None
    if saved["zone"] is not None:
        zone = UNSTATED_ZONE if saved["zone"] == UNSTATED else zone_named(saved["zone"])
    if saved["positions"] is not None:
        positions = np.array(saved["positions"], np.float64)
    return Labels(
        values, np.array([text is None for text in saved["values"]], bool), zone, positions
    )


def _as_text(labels: Labels, kept: set[type]) -> Labels:
    """With every label that is not of a `kept` type as its text."""
    if labels.values.dtype.kind not in "OcV":
        return labels
    items = labels.values.tolist()
    if set(map(type, items)) <= kept:
        return labels
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    items = [item if type(item) in kept else str(item) for item in items]
    return labels._replace(values=np.fromiter(items, object, len(items)))


def _tag_decimal(label: Decimal) -> dict[str, str]:
    return {"decimal": str(label)}


def _untag_decimal(tagged: dict[str, str]) -> Decimal:
    return Decimal(tagged["decimal"])
