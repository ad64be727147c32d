"""Refusing Delta, Iceberg and other tables whose log, not whose folder, says which rows count."""

import functools
from collections.abc import Sequence
from pathlib import Path

from fastmetrics._sources.files.discovery import Location

# What the top folder of each kind of table holds.
_MARKERS = {
    "_delta_log": "a Delta Lake table",
    "metadata/*.metadata.json*": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "snapshot/snapshot-*": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
}
_ROUTES = {
    "a Delta Lake table": "the Dataset from DeltaTable(path).to_pyarrow_dataset()",
    "an Iceberg table": "the LazyFrame from polars.scan_iceberg(table)",
}
_OTHER_ROUTE = "its rows as a pyarrow Dataset, a polars LazyFrame or a DuckDB relation"


def check_not_in_table(locations: Sequence[Location]) -> None:
    """One file of a table, named outright, is read as the Parquet file that it is.

    Several are refused, since a shell expands table/*.parquet to just that.
    """

    @functools.cache
    def table_around(folder: Path) -> tuple[Path, str] | None:
        for marker, kind in _MARKERS.items():
            if (folder / marker.split("/")[0]).is_dir() and any(folder.glob(marker)):
                return folder, kind
        return None if folder.parent == folder else table_around(folder.parent)

    resolve = functools.cache(Path.resolve)
    seen = set()
    for location in locations:
        path = location.path
        if path.suffix != ".parquet":
            continue
        table = table_around(resolve(path.parent))
        if path.name.startswith("ducklake-"):  # its log is in a database, anywhere
            table = path.parent, "a DuckLake table"
        if table and (table in seen or not location.is_named):
            folder, kind = table
            route = _ROUTES.get(kind, _OTHER_ROUTE)
            raise ValueError(
                f"{folder} is {kind}, whose files may hold rows that were deleted or never "
                f"committed. Read it with its own library, and pass {route} as data=."
            )
        seen.add(table)
