"""The two kinds of table in which queries give their rows: polars' and pyarrow's."""

import sys
from collections.abc import Sequence
from typing import IO, Any, Protocol, Self

from fastmetrics._runtime.errors import require


class Table(Protocol):
    def __len__(self) -> int: ...
    def slice(self, offset: int, length: int | None = None) -> Self: ...


class TableKind(Protocol):
    def join(self, tables: Sequence[Table]) -> Table:
        """One after another, without a copy."""

    def count_bytes(self, table: Table) -> int: ...

    def write(self, table: Table, file: IO[bytes]) -> None:
        """In Arrow's format, complete in itself, which keeps every type and dictionary."""

    def read(self, written: bytes) -> Table: ...


class PolarsTables:
    def join(self, tables: Sequence[Table]) -> Any:
        return sys.modules["polars"].concat(tables, rechunk=False)

    def count_bytes(self, table: Any) -> int:
        return int(table.estimated_size())

    def write(self, table: Any, file: IO[bytes]) -> None:
        table.write_ipc(file)  # polars reads this format twice as fast as a stream

    def read(self, written: bytes) -> Any:
        return sys.modules["polars"].read_ipc(written)


class ArrowTables:
    def join(self, tables: Sequence[Table]) -> Any:
        return require("pyarrow", "frames").concat_tables(tables)

    def count_bytes(self, table: Any) -> int:
        return int(table.nbytes)

    def write(self, table: Any, file: IO[bytes]) -> None:
        with require("pyarrow", "frames").ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    def read(self, written: bytes) -> Any:
        return require("pyarrow", "frames").ipc.open_stream(written).read_all()
