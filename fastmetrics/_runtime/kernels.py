"""The compiled classes and functions, under one name. docs/kernels.md maps their modules."""

from _fastmetrics_native.brackets import collect_brackets
from _fastmetrics_native.columns import Column
from _fastmetrics_native.counting_sort import Buckets
from _fastmetrics_native.curves import collapse_ties, cumulate_shares, over_and_under
from _fastmetrics_native.errors import add_density, largest_errors, list_errors
from _fastmetrics_native.groups import write_groups
from _fastmetrics_native.histogram import BinTable
from _fastmetrics_native.passes import even_size
from _fastmetrics_native.plan import Plan
from _fastmetrics_native.pool import DefaultFloatMode
from _fastmetrics_native.quantiles import midpoint, select_errors, select_quantiles
from _fastmetrics_native.rows import Rows, quick_rows
from _fastmetrics_native.state import HEADER_FIELDS

__all__ = [
    "HEADER_FIELDS",
    "BinTable",
    "Buckets",
    "Column",
    "DefaultFloatMode",
    "Plan",
    "Rows",
    "add_density",
    "collapse_ties",
    "collect_brackets",
    "cumulate_shares",
    "even_size",
    "largest_errors",
    "list_errors",
    "midpoint",
    "over_and_under",
    "quick_rows",
    "select_errors",
    "select_quantiles",
    "write_groups",
]
