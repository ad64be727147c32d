"""Keys in text: they stay as typed, but for the spaces around them. An empty key is missing."""

import re
import unicodedata
from typing import Any

import numpy as np

from fastmetrics._data.groups import Groups
from fastmetrics._data.key_codes import deduplicated
from fastmetrics._data.keys import encode
from fastmetrics._data.label_types import labels_of
from fastmetrics._runtime.errors import require

# A CSV parser leaves the quotes on a cell that begins with a space.
_QUOTED_AFTER_A_SPACE = r'^\s+"(.*)"\s*$'
_MANY_KEYS = 1 << 12  # From here on, Arrow checks all cells sooner than Python the distinct ones.


def read_groups(cells: Any) -> Groups:
    """Keys that repeat. Each distinct one is tidied once."""
    groups = encode(cells, "by")
    if len(groups) > _MANY_KEYS and _are_tidy(cells):
        return groups
    texts = groups.labels[0].values[:-1]  # the last label stands for the missing key
    tidied = np.fromiter(map(_tidy, texts), object, len(texts))
    return groups if (tidied == texts).all() else deduplicated(groups.slots(), labels_of(tidied))


def read_ids(cells: Any) -> Any:
    """Keys that nearly all differ, as Arrow strings."""
    compute = require("pyarrow.compute", "files")
    ids = compute.utf8_trim_whitespace(cells)
    if not ids.equals(cells):
        unquoted = compute.replace_substring_regex(cells, _QUOTED_AFTER_A_SPACE, r"\1")
        ids = compute.utf8_trim_whitespace(unquoted)
    if compute.min(compute.binary_length(ids)).as_py() == 0:
        return compute.if_else(compute.equal(ids, ""), None, ids)
    return ids


def _are_tidy(cells: Any) -> bool:
    compute = require("pyarrow.compute", "files")
    is_plain = compute.all(compute.ascii_is_printable(cells)).as_py()
    return bool(is_plain) and read_ids(cells).equals(cells)


def _tidy(text: str) -> str | None:
    quoted = re.match(_QUOTED_AFTER_A_SPACE, text)
    return unicodedata.normalize("NFC", quoted[1] if quoted else text.strip()) or None
