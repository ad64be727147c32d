"""Totals, other summary rows and footers below the data are left out."""

import gzip

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._sources.files.text import totals

ROWS = "item,y,p\na,1.5,2.5\nb,3.5,3.25\n"


@pytest.mark.parametrize(
    "content",
    [
        ROWS + "Total,5,5.75\n",
        ROWS + "TOTAL:,5.00,5.8",
        ROWS + '"Grand Total",$5.00,$5.75\n',
        ROWS + "Mean,2.5,2.875\n",
        ROWS + "Average (2 items),2.50,2.88\n",
        ROWS + "All,2.5,2.875\n",
        ROWS + "Sum,5,\n",
        ROWS + "\n,,\nTotal,5,5.75\n\n,,\n",
        ROWS + "Total,5,5.75\nMean,2.5,2.875\n",
        ROWS + "Total,5,5.75\n" + ",,\n" * 50_000,
        ROWS + "Total,5,5.75\n" + "\n" * 100_000 + "Mean,2.5,2.875\n",
        (ROWS + "Summe,5,5.75\n").replace(",", ";").replace(".", ","),
        (ROWS + "Total,5,5.75\n").replace(",", "   "),
        (ROWS + "Total,5,5.75\n").replace("\n", "\r"),
        "y,p\n1.5,2.5\n3.5,3.25\nTotal,5.75\n",
        "y,p,item\n1.5,2.5,Total Energies\n3.5,3.25,b\n5,5.75,Total\n",
        '{"y":1.5,"p":2.5}\n{"y":3.5,"p":3.25}\n{"item":"Total","y":5,"p":5.75}\n',
    ],
    ids=lambda content: repr(content[-40:]),
)
def test_left_out_with_a_note(score, content):
    report = score(content, metrics="mae")
    assert (report.n, report["mae"]) == (2, 0.625)
    assert "it is the total or mean of the rows above" in str(report.notes)


@pytest.mark.parametrize(
    "more",
    [
        "Total,9,9\n",
        "Total,5.1,5.75\n",
        "Total,5,6.5\n",
        "Total,2.5,2.875\n",
        "Mean,5,5.75\n",
        "c,5,5.75\n",
        "mean girls,2.5,2.875\n",
        "Total,5,5.75\nc,1,1\n",
        "Total,1,1\nTotal,6,6.75\n",
        "Total,1,1\n" + "c,0,0\n" * 20_000 + "Total,6,6.75\n",
    ],
    ids=lambda more: repr(more[:30]),
)
def test_other_rows_stay(score, more):
    report = score(ROWS + more, metrics="mae", by="item")
    assert (report.n, report.notes) == (2 + more.count("\n"), [])


def test_a_lone_row_stays(score):
    assert score("item,y,p\nTotal,0,0\n").n == 1


def test_a_group_called_mean_above_a_total(score):
    assert score(ROWS + "mean,1,1\nTotal,6,6.75\n").n == 3


def test_missing_values_do_not_count_in_a_mean(score):
    assert score(ROWS + "c,,1\nMean,2.5,2.25\n", nan_policy="omit").n == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("summary", ["sum", "mean"])
def test_a_long_file_with_rounded_rows_read_several_times(tmp_path, rng, pack, summary):
    frame = pd.DataFrame(rng.normal(50, size=(20_000, 3)), columns=["y", "p", "q"])
    frame.loc[summary] = frame.agg(summary)
    path = tmp_path / "long.csv"
    path.write_bytes(pack(frame.to_csv(float_format="%.2f").encode()))
    rows = frame[:-1].round(2)
    report = fm.evaluate("y", "p", data=path, metrics="medae")
    assert (report.n, report["medae"]) == (20_000, pytest.approx(np.median(abs(rows.y - rows.p))))
    (note,) = report.notes
    assert f"{summary!r} at line 20002" in note
    assert fm.compare("y", ["p", "q"], data=path).n == 20_000


FIRMS = "firm,y,p\na,31.5,30.25\nb,12.25,14.5\nc,7.75,6.5\nd,20.5,22.25\ne,3.25,4.5\n"
SUMS = "75.25,78.00\n"


@pytest.mark.parametrize("marks", [",.", ";,"])
@pytest.mark.parametrize(
    "ending",
    [
        f"Gesamtergebnis,{SUMS}",
        f"All firms,{SUMS}",
        f",{SUMS}",
        f"Total,{SUMS}Source: Grunfeld,,\n",
        f"Razem,{SUMS}Internal\n",
        f"Total,{SUMS}Mean,15.05,15.6\nstd,11.2,10.8\n",
        f"Razem,{SUMS}Srednia,15.05,15.6\n\nSource: Grunfeld, 1958\n",
        "count,5,5\nmean,15.05,15.6\nstd,11.2,10.8\nmin,3.25,4.5\n25%,7.75,6.5\n",
        "Source: Grunfeld,,\n",
        "All figures are in millions\n* Estimated\n",
        "\nInternal,,\n",
        "(5 rows)\n",
        "Total,,\n",
    ],
)
def test_only_the_table_is_scored(score, ending, marks):
    report = score((FIRMS + ending).translate(str.maketrans(",.", marks)), metrics="mae")
    assert (report.n, report["mae"]) == (5, 1.55)
    assert "line 7" in str(report.notes) or "line 8" in str(report.notes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ROWS + "c,2.25,1.5\nRazem,7.25,7.25\n", "line 5, 'Razem,7.25,7.25', .* may be chance"),
        (FIRMS + f"Total,{SUMS}Spread,11.2,10.8\n", "line 7, .* other rows follow it"),
        (ROWS + "x Total,5,5.75\nc,1,2\nz Total,1,2\nGrand Total,6,7.75\n", "line 7, .* subtotals"),
        (FIRMS + "General Motors,,\n", "missing in column 'y' at line 7"),
        (FIRMS + "General Mot", "line 7 has too few fields"),
        ("text,y,p\nit was very good,1,2\nit was very bad,,\n", "missing in column 'y' at line 3"),
    ],
)
def test_a_doubtful_row_is_named(score, content, cause):
    with pytest.raises(ValueError, match=cause):
        score(content)


@pytest.mark.parametrize("values", [[0] * 9, [0] * 8 + [250, 250], [1, -1] * 9 + [1, 1], [1, 2, 3]])
def test_sums_that_chance_explains_are_data(score, values):
    assert score("y,p\n" + "".join(f"{v},{v}\n" for v in values), metrics="mae").n == len(values)


@pytest.mark.parametrize("centre", [0, 50])
@pytest.mark.parametrize("n_rows", [30, 5400, 5470, 30_000])
@pytest.mark.parametrize("ending", ["", "Source: a survey\n", ",\n" * 200_000], ids=len)
def test_an_unlabelled_total_of_any_length(score, rng, centre, n_rows, ending):
    rows = rng.normal(centre, size=(n_rows, 2))
    content = pd.DataFrame([*rows, rows.sum(0)], columns=["y", "p"]).to_csv(
        index=False, float_format="%.2f"
    )
    assert score(content + ending, metrics="mae").n == n_rows


@pytest.mark.parametrize("arrange", [np.asarray, np.log, lambda rows: np.sort(rows, axis=0)])
def test_a_file_without_totals_is_parsed_once(score, rng, monkeypatch, arrange):
    monkeypatch.setattr(totals, "find_summary", lambda *_: pytest.fail("It was read again."))
    frame = pd.DataFrame(arrange(rng.lognormal(size=(20_000, 2))), columns=["y", "p"])
    assert score(frame.to_csv(), metrics="mae").n == 20_000


@pytest.mark.parametrize("n_rows", [5, 6, 7, 8, 9])
def test_summary_rows_so_wide_that_they_are_read_apart(score, n_rows):
    rows = ["a,1.25,2.5"] * n_rows + [f"Razem,{1.25 * n_rows},{2.5 * n_rows}", "min,1.25,2.5"]
    content = "k,y,p,more\n" + "".join(f"{row},{'x' * 40_000}\n" for row in rows)
    assert score(content, metrics="mae").n == n_rows


@pytest.mark.parametrize(
    "rows",
    [
        {"Srednia": "mean"},
        {"Odchylenie": "std"},
        {"Srednia": "mean", "Odchylenie": "std"},
        {"std": "std"},
        {"min": "min", "max": "max"},
    ],
    ids=str,
)
def test_statistics_without_a_total_beside_them(score, rng, rows):
    frame = pd.DataFrame(rng.normal(50, 10, (200, 2)), columns=["y", "p"])
    summary = frame.agg(list(rows.values())).set_axis(list(rows))
    assert score(pd.concat([frame, summary]).to_csv(float_format="%.2f"), metrics="mae").n == 200


@pytest.mark.parametrize("summary", ["sum", "mean", "std"])
def test_a_long_file_whose_last_row_only_its_sums_betray(score, rng, summary):
    frame = pd.DataFrame(rng.normal(size=(30_000, 2)), columns=["y", "p"])
    frame += np.array([1.5, -0.7]) / len(frame) - frame.mean()
    frame += 0 if summary == "sum" else 0.3
    frame.loc["Razem"] = frame.agg(summary)
    with pytest.raises(ValueError, match=r"line 30002.* total, mean or standard deviation"):
        score(frame.to_csv(float_format="%.8f"), metrics="mae")


def test_a_median_cannot_be_checked_and_is_named(score):
    with pytest.raises(ValueError, match="may be the median"):
        score(FIRMS + "median,12.25,14.5\n")


def test_a_country_called_se_is_data(score):
    assert score(FIRMS + "SE,9.5,8.25\n", metrics="mae").n == 6


@pytest.mark.parametrize("label", ["SE", "Max", "min", "N", "SD", "50%", "Q1"])
@pytest.mark.parametrize("values", ["0,0", "1,1", "5,5"])
@pytest.mark.parametrize("ratings", [[0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5], [1, 1], [5, 5]], ids=str)
def test_a_row_of_data_that_ties_with_a_statistic(score, ratings, values, label):
    rows = "".join(f"item {i},{rating},{rating}\n" for i, rating in enumerate(ratings * 4))
    assert score(f"item,y,p\n{rows}{label},{values}\n", metrics="mae").n == 4 * len(ratings) + 1
