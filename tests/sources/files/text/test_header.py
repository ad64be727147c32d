"""A row of data is never taken for a header, nor a header for data."""

import io

import numpy as np
import pandas as pd
import pytest

from fastmetrics._sources.files.table_file import TextOptions
from fastmetrics._sources.files.text_formats import open_file

ROWS = "1.5,2.5\n3.5,3.25\n"  # their mean absolute error is 0.625
TWO_ROWS = {
    "bare": ROWS,
    "bom": "\ufeff" + ROWS,
    "bom_and_quotes": '\ufeff"1.5","2.5"\n"3.5","3.25"',
    "cr": ROWS.replace("\n", "\r"),
    "blank_lines_first": "\n\n" + ROWS,
    "tabs": ROWS.replace(",", "\t"),
    "spaces": "-1.5 -2.5\n-3.5 -3.25\n",
    "spaces_like_grouped_digits": "100 101\n200 200.25\n",
    "aligned": "   1.5   2.5\n  13.5  13.25\n",
    "comma_and_space": ROWS.replace(",", ", "),
    "decimal_commas": "1,5;2,5\n3,5;3,25\n",
    "decimal_commas_and_spaces": "1,5 2,5\n3,5 3,25\n",
    "text_after": "1.5,2.5,New York 10001\n3.5,3.25,31 Jan 2024\n",
    "brackets": "[1.5],[2.5]\n[3.5],[3.25]\n",
    "title": "Results of run 7\n\n" + ROWS,
    "title_with_a_year": "2024 results\n=====\n" + ROWS,
    "title_of_two_words": "Run 7\n" + ROWS,
    "title_of_two_words_over_spaces": "RUN 1\n" + ROWS.replace(",", " "),
    "title_from_a_spreadsheet": "Results,\n,\n" + ROWS,
    "comments": "# seed 1\n# 7,7\n" + ROWS,
    "savetxt_header": "# y p\n" + ROWS.replace(",", " "),
    "first_row_holds_the_names": "1,0\n3,3.25\n",
    "first_row_of_integers": "1,2\n3.5,3.25\n",
    "first_row_of_zeros": "0,0\n3.5,2.25\n",
    "pandas": "0,1\n" + ROWS,
    "pandas_integers_and_floats": "0,1\n1,2.0\n3,3.25\n",
    "pandas_with_index": ",0,1\n0,1.5,2.5\n1,3.5,3.25\n",
    "pandas_with_shuffled_index": ",0,1\n7,1,2\n2,3,3.25\n",
    "pandas_with_named_index": "id,0,1\na,1.5,2.5\nb,3.5,3.25\n",
    "pandas_with_named_integer_index": "id,0,1\n5,1.5,2.5\n6,3.5,3.25\n",
    "pandas_under_a_title": "Results\n0,1\n" + ROWS,
    "printed_frame": "     0     1\n0  1.5  2.50\n1  3.5  3.25\n",
}


@pytest.mark.parametrize("columns", [(0, 1), ("0", "1")])
@pytest.mark.parametrize("form", TWO_ROWS)
def test_columns_0_and_1(score, form, columns):
    report = score(TWO_ROWS[form], columns=columns, metrics="mae")
    assert (report.n, report["mae"]) == (2, 0.625)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("a,1.5,2.5\nb,3.5,3.25\n", (1, 2)),
        ("Run 7\na,1.5,2.5\nb,3.5,3.25\n", (1, 2)),
        ("#1,1.5,2.5\n#2,3.5,3.25\n", (1, 2)),
        ("a,0,1\na,3.5,3.25\n", (1, 2)),
        ("a;b;1,5;2,5\nc;d;3,5;3,25\n", (2, 3)),
        ("id,2023,2024\na,1,2\nb,3,3.25\n", (2023, 2024)),
        ("0.1,0.5\n" + ROWS, ("0.1", "0.5")),
        ("y,0\n" + ROWS, ("y", 0)),
        ("# of items,p\n" + ROWS, ("# of items", "p")),
    ],
)
def test_other_columns(score, content, columns):
    report = score(content, columns=columns, metrics="mae")
    assert (report.n, report["mae"]) == (2, 0.625)


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        ("0,1\n3,5\n", (0, 1), "Line 1, '0,1', could be a header or a row of data"),
        ("0,1\n5,4.5\n", (0, 1), "could be a header"),
        ("1,0\n" + ROWS, (0, 1), "could be a header"),
        ("id,0,1\na,3,5\n", (1, 2), "could be a header"),
        ("id,1,2\na,3,5\n", (1, 2), "could be a header"),
        ("y,p\n1,2\n0,1\n3,4\n", (0, 1), "no column 0.*'y', 'p'.*header=False"),
        ("3,4\n7,8\n5,6\n", (7, 8), "no column 7.*numbered"),
        ("oops,2\n3,4\n", (0, 1), "no column 0"),
        ("1.5x 2.5x\n3 4\n", (0, 1), "no column 0"),
        ("1.5x 2.5\n3 4\n", (0, 1), "no column 0"),
        ("1;2\n3,4\n5,6\n", (0, 1), "line 1 has too few fields"),
        ("1\n3,4\n5,6\n", (0, 1), "line 1 has too few fields"),
        ("1,2,7\n3,4\n5,6\n", (0, 1), "line 1 has too many fields"),
        ("3,4\n5,6\n7", (0, 1), "line 3 has too few fields"),
        ("NA,NA\n3,4\n", (0, 1), "missing in column 0 at line 1"),
        (",2.5\n3,4\n", (0, 1), "missing in column 0 at line 1"),
    ],
)
def test_refused_with_the_cause(score, content, columns, cause):
    with pytest.raises(ValueError, match=cause):
        score(content, columns=columns)


@pytest.mark.parametrize(("content", "decimal"), [("Run 7\n1.5\n2.5\n", None), ("1,5\n2,5\n", ",")])
def test_one_column_by_position(tmp_path, content, decimal):
    path = tmp_path / "y.txt"
    path.write_text(content)
    (section,) = open_file(path, [0], (), TextOptions(decimal=decimal)).sections()
    assert next(section.read()).columns[0].to_pylist() == [1.5, 2.5]


def test_a_header_of_numbers_gets_a_note(score):
    (note,) = score("0,1\n" + ROWS, columns=(0, 1), metrics="mae").notes
    assert "line 1 were read as the names" in note


def test_the_header_option_settles_it(score):
    assert score("0,1\n3,6\n", {"header": True}, (0, 1))["mae"] == 3
    assert score("0,1\n3,6\n", {"header": False}, (0, 1))["mae"] == 2
    assert score("0,1\n3.5,6.5\n", {"header": False}, (0, 1))["mae"] == 2
    assert score("Results,final\n3,6\n", {"header": False}, (0, 1))["mae"] == 3


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_frames_as_pandas_saves_them(score, rng, index, header, separator):
    values = rng.normal(size=(50, 2))
    content = pd.DataFrame(values).to_csv(index=index, header=header, sep=separator)
    report = score(content, columns=(1, 2) if index and not header else (0, 1))
    assert (report.n, report["mae"]) == (50, pytest.approx(np.abs(np.diff(values)).mean()))


@pytest.mark.parametrize("header", ["", "y p", "y,p", "Run 3\ny, p"])
@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("style", ["%.18e", "%12.5f"])
def test_arrays_as_numpy_saves_them(score, rng, header, delimiter, style):
    values, text = rng.normal(size=(50, 2)).round(5), io.StringIO()
    np.savetxt(text, values, style, delimiter, header=header)
    for columns in [(0, 1), ("y", "p")] if header else [(0, 1)]:
        report = score(text.getvalue(), columns=columns)
        assert (report.n, report["mae"]) == (50, pytest.approx(np.abs(np.diff(values)).mean()))


@pytest.mark.parametrize(
    ("content", "name", "values"),
    [
        ("1.5", "0", [1.5]),
        ("1.5\n2\n\n\n", "0", [1.5, 2]),
        ("  1.5\r\r\n -2.0\r\r\n", "0", [1.5, -2]),
        ("0\n1.5\n2.0\n", "0", [1.5, 2]),
        ("predicted value\n1.5\n2\n", "predicted value", [1.5, 2]),
        ("Results\n\ny\n1.5\n2\n", "y", [1.5, 2]),
        ("y\n1,5\n2\n", "y", [1.5, 2]),
        ("# y\n[1.5]\n[2.]\n", "y", [1.5, 2]),
        ('y\n1.5\n\n""\n2\n', "y", [1.5, None, None, 2]),
    ],
)
def test_one_column(tmp_path, content, name, values):
    path = tmp_path / "y.txt"
    path.write_bytes(content.encode())
    assert open_file(path, (), (), TextOptions()).column_names() == [name]
    (section,) = open_file(path, [name], (), TextOptions()).sections()
    assert next(section.read()).columns[name].to_pylist() == values
