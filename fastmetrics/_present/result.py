"""What every result can do: print itself, and become a data frame."""

import html
from typing import Any

from fastmetrics._present.table import SHOWN_ROWS, Table
from fastmetrics._present.text import printable


class Result:
    """A result made of lines of text and tables, for terminals and notebooks alike."""

    def _sections(self) -> list[str | Table]:
        raise NotImplementedError

    def _most_detailed(self) -> Table:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The result's most detailed table, as a pandas DataFrame."""
        return self._most_detailed().to_pandas()

    def to_polars(self) -> Any:
        """The result's most detailed table, as a polars DataFrame."""
        return self._most_detailed().to_polars()

    def to_text(self, max_rows: int | None = SHOWN_ROWS) -> str:
        """The text that printing shows.

        Args:
            max_rows: The most rows to show of each table, or None for all of them.
        """
        return "\n\n".join(
            part.to_text(max_rows) if isinstance(part, Table) else part
            for part in self._sections()
            if part
        )

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return "".join(
            part._repr_html_()
            if isinstance(part, Table)
            else "".join(f"<p>{html.escape(line)}</p>" for line in part.splitlines())
            for part in self._sections()
        )


def list_notes(notes: list[str]) -> str:
    return "\n".join(f"Note: {printable(note)}" for note in notes)
