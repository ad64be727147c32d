import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm


@pytest.fixture
def report():
    return fm.evaluate([1, 2], [2, 4], by=["a", "b"], metrics="mae")


def test_pandas_finds_the_numbers(report):
    assert pd.DataFrame(report.groups).to_dict("list") == report.groups.to_dict()
    assert pd.DataFrame({"model": report}).to_dict() == {"model": {"mae": 1.5}}
    assert pd.DataFrame([report, report])["mae"].tolist() == [1.5, 1.5]


def test_results_can_be_copied_but_not_changed(report):
    for copied in (copy.deepcopy(report), pickle.loads(pickle.dumps(report))):
        assert (copied, copied.groups, copied.n, str(copied)) == (
            report,
            report.groups,
            2,
            str(report),
        )
    for result in (report, report.groups):
        with pytest.raises(TypeError, match="cannot be changed"):
            result["mae"] = 0


def test_one_long_label_pads_no_other_row():
    keys = ["x" * 10_000, *map(str, range(999))]
    groups = fm.evaluate([1] * 1000, [2] * 1000, by=keys, metrics="mae").groups
    text = groups.to_text(max_rows=None)
    assert keys[0] in text
    assert len(text) < 30_000


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_durations_read_in_their_longest_whole_unit(unit):
    leads = np.array([-86400, 0, 61, 5400, 129600, 2592000, "NaT"], "m8[s]").astype(f"m8[{unit}]")
    expected = ["-1 day", "0 days", "61 seconds", "90 minutes", "36 hours", "30 days"]
    table = fm.Table({"lead": leads, "lag": leads})
    assert table.to_dict()["lead"] == [*expected, None]
    assert table.cells()[1:-1] == [[text, text] for text in expected]
