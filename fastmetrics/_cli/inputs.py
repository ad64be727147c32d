"""What the command's FILE, FILE:COL and COL arguments name."""

import argparse
import contextlib
import glob
import importlib.util
import sys
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fastmetrics._cli.output import progress_bar
from fastmetrics._data.column_names import find_columns, spelling
from fastmetrics._runtime.errors import InvalidParameterError, UnknownNameError
from fastmetrics._sources.files.file_set import Files, check_not_an_input
from fastmetrics._sources.files.pairing import PairedById, PairedByPosition
from fastmetrics._sources.files.side import Side
from fastmetrics._sources.source import TableReader

TWO_FILE_FORM = (
    "If they are in two files, name each and the id that joins them: "
    "--true solution.csv:y --pred submission.csv:y --on id"
)


class FileColumn(NamedTuple):
    files: Files
    column: Hashable


class PairedFiles(Files):
    """Columns of separate files. Any name that is not in `columns` is a column of the truth's."""

    def __init__(
        self, truth: Files, columns: Mapping[Hashable, FileColumn], on: Sequence[str] = ()
    ) -> None:
        self._truth, self._columns, self._on = truth, columns, on
        # A report asks for the same columns again, and pairing them is costly.
        self._opened: dict[tuple[tuple[Hashable, ...], ...], TableReader] = {}

    def reader(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> TableReader:
        request = tuple(numbers), tuple(keys)
        if request not in self._opened:
            sides = self._sides(numbers, keys)
            paired = PairedById(sides, self._on) if self._on else PairedByPosition(sides)
            self._opened[request] = paired
        return self._opened[request]

    def identities(self) -> set[Hashable]:
        return set().union(*(files.identities() for files, _ in self._columns.values()))

    def _sides(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> list[Side]:
        sides = {self._truth: Side(self._truth)}
        for name in (*numbers, *keys):
            files, column = self._columns.get(name, FileColumn(self._truth, name))
            side = sides.setdefault(files, Side(files))
            if name in numbers:
                side.numbers[name] = column
            if name in keys:
                side.keys[name] = column
        return list(sides.values())


class Inputs(NamedTuple):
    data: Files
    models: dict[str, str]  # from each one's name to its column in `data`
    train: FileColumn | None


def open_inputs(options: argparse.Namespace) -> Inputs:
    opener = _Opener(options)
    if options.files:
        data, truth_column = opener.open(*options.files), options.true
        models = {name: name for name in options.pred}
    else:
        columns: dict[Hashable, FileColumn] = {
            text: opener.column(text, options.on or ()) for text in (options.true, *options.pred)
        }
        truth, truth_column = columns[options.true]
        for text in options.pred:
            _check_differs(columns[text], columns[options.true])
        for text in (options.weight, options.cluster, *(options.by or ())):
            if text and not options.on and _is_another_file(text, columns[options.true]):
                columns[text] = opener.column(text)
        data = PairedFiles(truth, columns, options.on or ())
        models = dict(zip(_model_names(options.pred), options.pred, strict=True))
    train = opener.training_column(truth_column) if options.train else None
    if options.html:
        check_not_an_input(options.html, data)
        check_not_an_input(options.html, train and train.files)
    return Inputs(data, models, train)


class _Opener:
    """Opens each path once, so that two columns of one file, or of a pipe, share one read."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._opened: dict[tuple[str, ...], Files] = {}

    def open(self, *paths: str) -> Files:
        options = self._options
        if paths not in self._opened:
            self._opened[paths] = files = Files(
                paths,
                separator=options.separator,
                decimal=options.decimal,
                encoding=options.encoding,
                header=options.header,
                sheet=options.sheet,
            )
            if sys.stderr.isatty() and importlib.util.find_spec("tqdm"):
                files.progress = progress_bar
        return self._opened[paths]

    def column(self, text: str, ids: Sequence[str] = ()) -> FileColumn:
        path, column = split_column(text)
        files = self.open(path)
        if column is not None:
            return FileColumn(files, column)
        if (only := self._only_column(files, ids)) is not None:
            return FileColumn(files, only)
        names = [name for name in files.layout(ids).columns if name]
        raise InvalidParameterError(
            f"Name a column of {files}, as in {path}:COL. There are: {str(names)[1:-1]:.400}."
        )

    def training_column(self, truth_column: Hashable) -> FileColumn:
        """The one named, or else the file's only one, or else the one named as the truth is."""
        options = self._options
        path, column = split_column(options.train)
        files = self.open(path)
        if column is not None or truth_column is ...:
            return self.column(options.train)
        if not options.files and (only := self._only_column(files)) is not None:
            return FileColumn(files, only)
        return FileColumn(files, truth_column)

    def _only_column(self, files: Files, ids: Sequence[str] = ()) -> Hashable | None:
        """Ids do not count, nor does the unnamed index that pandas writes."""
        layout = files.layout(ids)
        id_names = set(map(spelling, ids))
        names = [name for name in layout.columns if name and spelling(name) not in id_names]
        if layout.whole_column and len(names) == len(layout.columns):
            return layout.whole_column
        return names[0] if len(names) == 1 else None


def split_column(text: str) -> tuple[str, str | None]:
    """FILE:COL as its parts. Either may hold colons, so FILE is the longest start that exists."""
    if names_files(text):
        return text, None
    for end in reversed(range(1, len(text))):
        if text[end] == ":" and names_files(text[:end]):
            return text[:end], text[end + 1 :]
    path, _, column = text.rpartition(":")
    is_drive = len(path) == 1 and column.startswith(("/", "\\"))
    return (path, column) if path and not is_drive else (text, None)


def names_files(pattern: str) -> bool:
    path = Path(pattern).expanduser()
    return pattern == "-" or path.exists() or any(glob.iglob(str(path), recursive=True))  # noqa: PTH207


def _is_another_file(text: str, truth: FileColumn) -> bool:
    """A column of the truth's file comes before a file of the same name."""
    if not names_files(split_column(text)[0]):
        return False
    return spelling(text) not in map(spelling, truth.files.layout([truth.column]).columns)


def _check_differs(prediction: FileColumn, truth: FileColumn) -> None:
    if (
        prediction.files is not truth.files
        and prediction.files.identities() != truth.files.identities()
    ):
        return
    is_same = prediction.column == truth.column
    with contextlib.suppress(UnknownNameError):  # reading will report it
        names = truth.files.layout([truth.column]).columns
        wanted = [names[0] if c is ... else c for c in (prediction.column, truth.column)]
        is_same = len(set(find_columns(wanted, names).values())) == 1
    if is_same:
        raise InvalidParameterError(
            f"--true and --pred name the same column of {truth.files}. {TWO_FILE_FORM}"
        )


def _model_names(predictions: list[str]) -> list[str]:
    """The files if they tell the models apart, or else the columns, or else both."""
    paths, columns = zip(*map(split_column, predictions), strict=True)
    for names in (paths, columns):
        if None not in names and len(set(names)) == len(names):
            return list(names)
    return predictions
