"""What the command's FILE, FILE:COL and COL arguments name."""

import argparse
import contextlib
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmetrics._cli.paired_files import FileColumn, PairedFiles
from fastmetrics._cli.paths import names_files, split_column
from fastmetrics._cli.predictions import Predicted, is_distribution, parse_prediction
from fastmetrics._data.column_names import find_columns, spelling
from fastmetrics._data.operands import Operand, Shared, check_repeats
from fastmetrics._data.predictions import Distribution
from fastmetrics._runtime.errors import InvalidParameterError, UnknownNameError
from fastmetrics._sources.files.file_set import Files, check_not_an_input

TWO_FILE_FORM = (
    "If they are in two files, name each and the id that joins them: "
    "--true solution.csv:y --pred submission.csv:y --on id"
)
REPEAT_PRED = "Repeat --pred for each model, as in --pred a --pred b."


class Inputs(NamedTuple):
    data: Files
    models: dict[str, str | Distribution]  # from each one's name to its columns in `data`
    by: list[object] | None
    train: FileColumn | None


def open_inputs(
    options: argparse.Namespace,
    *,
    cluster: str | None = None,
    where: str | None = None,
    train: str | None = None,
) -> Inputs:
    """For `score` and `compare`. The keywords are the options that only one of them has."""
    _check_call(options)
    opener = Opener(options)
    if options.files:
        data, truth_column = opener.open(*options.files), options.true
        models = models_in(data, options)
    else:
        predictions = [_in_own_files(opener, text, options.on) for text in options.pred]
        models = _by_name(options, predictions, _model_names(options.pred))
        truth = opener.column(options.true, options.on)
        columns: dict[Hashable, FileColumn] = {options.true: truth}
        for text in (column for predicted in predictions for column in predicted.columns):
            columns[text] = opener.column(text, options.on)
            _check_differs(columns[text], truth)
        keys = [getattr(key, "column", key) for key in options.by]
        for text in filter(None, (options.weight, *keys, cluster, where)):
            if not options.on and _is_another_file(text, truth):
                columns[text] = opener.column(text)
        for text in filter(None, (options.weight, where)):
            if text in columns:
                _check_first_axis(text, options.true)
        data, truth_column = PairedFiles(truth.files, columns, options.on), truth.column
    training = opener.training_column(train, truth_column) if train else None
    if options.html:
        check_not_an_input(options.html, data)
        check_not_an_input(options.html, training and training.files)
    return Inputs(data, models, options.by or None, training)


def models_in(data: Files, options: argparse.Namespace) -> dict[str, str | Distribution]:
    """The models of --pred, where all are columns of one table."""
    predictions = [_read_prediction(data, text, text, [options.true]) for text in options.pred]
    return _by_name(options, predictions, options.pred)


def _check_call(options: argparse.Namespace) -> None:
    error = options.parser.error
    if not options.pred:
        error("the following arguments are required: --pred")
    if options.files and options.on:
        error(f"--on joins the files of --true and --pred, so give no FILE. {TWO_FILE_FORM}")
    if options.true in options.pred:
        error(f"--true and --pred name the same column. {TWO_FILE_FORM}")
    path, column = split_column(options.true)
    if not options.files and column is None and not (Path(path).suffix or names_files(path)):
        error("give a FILE (- for standard input), or FILE:COL as --true and --pred")


def _in_own_files(opener: "Opener", text: str, ids: Sequence[str]) -> Predicted:
    path, column = split_column(text)
    if not names_files(path) and "," in text and not is_distribution(text):
        _refuse_list(text, [names_files(split_column(part)[0]) for part in text.split(",")])
    if column is None or not names_files(path):
        return parse_prediction(text)
    return _read_prediction(opener.open(path), text, column, ids)


def _read_prediction(files: Files, text: str, column: str, known: Sequence[str]) -> Predicted:
    """A column that is itself called `ensemble(5)` comes before the form that it resembles."""
    if is_distribution(text) and column in files.layout(known).columns:
        return Predicted.point(text)
    if "," in column and not is_distribution(text):
        names = set(map(spelling, files.layout(known).columns))
        if spelling(column) not in names:
            _refuse_list(text, [spelling(part) in names for part in column.split(",")])
    return parse_prediction(text)


def _refuse_list(text: str, parts_exist: Sequence[bool]) -> None:
    if any(parts_exist):
        raise InvalidParameterError(f"--pred takes one model, not {text!r}. {REPEAT_PRED}")


def _check_first_axis(path: str, truth_path: str) -> None:
    """Name the shapes of two NPY files that do not fit. Pairing their rows sees only lengths."""
    if not all(own.endswith(".npy") and Path(own).is_file() for own in (path, truth_path)):
        return
    try:
        own, truth = (Operand(np.lib.format.open_memmap(p, "r"), p) for p in (path, truth_path))
    except ValueError:  # reading will report it
        return
    if len(truth.shape) > 1 and own.shape[:1] not in ((1,), truth.shape[:1]):
        check_repeats(own, truth, Shared(truth.shape, None))


def _by_name(
    options: argparse.Namespace, predictions: Sequence[Predicted], default_names: Sequence[str]
) -> dict[str, str | Distribution]:
    pairs = zip(predictions, default_names, strict=True)
    models = {predicted.name or default: predicted.value for predicted, default in pairs}
    if len(models) < len(predictions):
        options.parser.error("--pred names a model twice")
    return models


class Opener:
    """Opens each path once, so that two columns of one file, or of a pipe, share one read."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._opened: dict[tuple[str, ...], Files] = {}

    def open(self, *paths: str) -> Files:
        options = self._options
        if paths not in self._opened:
            self._opened[paths] = Files(
                paths,
                separator=options.separator,
                decimal=options.decimal,
                date_format=options.date_format,
                encoding=options.encoding,
                header=options.header,
                sheet=options.sheet,
            )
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

    def training_column(self, text: str, truth_column: Hashable) -> FileColumn:
        """The one named, or else the file's only one, or else the one named as the truth is."""
        path, column = split_column(text)
        files = self.open(path)
        if column is not None or truth_column is ...:
            return self.column(text)
        if not self._options.files and (only := self._only_column(files)) is not None:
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
    if not all(names_files(split_column(text)[0]) for text in predictions):
        return predictions  # some have their files inside brackets
    paths, columns = zip(*map(split_column, predictions), strict=True)
    for names in (paths, columns):
        if None not in names and len(set(names)) == len(names):
            return list(names)
    return predictions
