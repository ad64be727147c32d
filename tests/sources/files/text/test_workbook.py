"""Workbooks follow the rules of CSV files."""

import datetime
import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from fastmetrics._sources.files.table_file import TextOptions
from fastmetrics._sources.files.text_formats import open_file

ROWS = [["item", "y", "p"], ["a", 1.5, 2.5], ["b", 3.5, 3.25]]


def workbook(hidden=(), **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


SAME = {
    "clean": ROWS,
    "titles": [[], ["Results of y and p"], ["Run", 7], [], *ROWS],
    "away_from_the_corner": [[], [], *([None, None, *row] for row in ROWS)],
    "empty_rows": [ROWS[0], [], ROWS[1], [None, " "], ROWS[2]],
    "line_breaks": [["the\nitem", "y\n", "p"], ['a,"\n', 1.5, 2.5], ROWS[2]],
    "numbers_as_text": [ROWS[0], ["a", "1.5", " 2.5"], ["b", "$3.50", 3.25]],
    "decimal_commas_beside_true_numbers": [ROWS[0], ["a", "1,5", 2.5], ["b", 3.5, "3,25"]],
    "error_in_an_unused_column": [ROWS[0], ["#REF!", 1.5, 2.5], ROWS[2]],
    "total": [*ROWS, [], ["Total", 5, 5.75]],
    "total_never_calculated": [*ROWS, ["Total", "=SUM(B2:B3)", "=SUM(C2:C3)"]],
    "mean": [*ROWS, ["Average", 2.5, 2.875]],
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_answer(score, form):
    report = score(workbook(data=SAME[form]))
    assert (report.n, report["mae"]) == (2, 0.625)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("#DIV/0!", "'#DIV/0!' in column 'p' at row 6 of sheet 'data' is not a number"),
        (datetime.date(2024, 1, 31), "'2024-01-31' in column 'p' at row 6 .* not a number"),
        ("#N/A", "missing in column 'p' at row 6 of sheet 'data'"),
        (None, "missing in column 'p' at row 6 of sheet 'data'"),
        ("=B6*2", "row 6 of sheet 'data' .* a formula with no saved value"),
        ("1,234", "'1,234' in column 'p' at row 6 of sheet 'data' could be a fraction"),
    ],
)
def test_refused_with_the_cause(score, cell, cause):
    with pytest.raises(ValueError, match=cause):
        score(workbook(data=[[], ["two\nlines"], *ROWS, ["c", 1, cell]]))


def test_no_header(score):
    assert score(workbook(data=[["Results"], *ROWS[1:]]), columns=(1, 2))["mae"] == 0.625


def test_floats_keep_every_digit(score):
    assert score(workbook(data=[["y", "p"], [1.234567890123456e-20, 0]]))["mae"] == (
        1.234567890123456e-20
    )


def test_the_sheet_that_has_the_columns_is_read(score):
    old = [["y", "p"], [0, 9]]
    content = workbook(["old"], empty=[], notes=[["About"], ["seed", 0]], old=old, data=ROWS)
    assert score(content)["mae"] == 0.625
    with pytest.raises(ValueError, match="Sheet 'data': There is no column 'q'"):
        score(content, columns=("y", "q"))


def test_columns_are_listed_from_every_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(workbook(notes=[["item", "seed"], ["a", 7]], data=ROWS))
    assert open_file(path, (), (), TextOptions()).column_names() == ["item", "seed", "y", "p"]


def test_several_sheets_need_a_choice(score):
    content = workbook(train=[["y", "p"], [0, 9]], test=ROWS)
    with pytest.raises(ValueError, match=r"'train', 'test' could each be meant.*sheet="):
        score(content)
    assert score(content, {"sheet": "test"})["mae"] == 0.625
    with pytest.raises(ValueError, match="no sheet 'tset'"):
        score(content, {"sheet": "tset"})


@pytest.mark.parametrize(
    ("keys", "groups"),
    [
        ([10, 2, 2.0], [2, 10]),
        (["007", 7, None], ["007", "7", None]),
        (
            [datetime.datetime(2024, 2, 1), datetime.date(2024, 1, 31), "2024-01-31"],
            ["2024-01-31", "2024-02-01"],
        ),
    ],
)
def test_keys(score, keys, groups):
    content = workbook(data=[["y", "p", "k"], *([1, 2, key] for key in keys)])
    assert score(content, by="k").groups["k"].tolist() == groups


def test_keys_that_pandas_merges_over_rows(score):
    frame = pd.DataFrame({"site": list("aabbb"), "day": range(5), "y": 1.0, "p": 2.0})
    content = io.BytesIO()
    frame.set_index(["site", "day"]).to_excel(content)
    assert score(content.getvalue(), by="site").groups["n"].tolist() == [2, 3]


def test_what_is_no_workbook(score):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("scores.csv", "y,p\n1,2\n")
    for content in (archive.getvalue(), workbook(data=ROWS)[:-99]):
        with pytest.raises(ValueError, match="cannot be read as a workbook"):
            score(content)
    with pytest.raises(ValueError, match="is empty"):
        score(workbook(data=[]))
