"""A last row that is labelled as a total or mean, and equals it, is left out."""

import gzip

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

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
