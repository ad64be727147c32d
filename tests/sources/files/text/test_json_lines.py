"""JSON Lines, whose fields may change type or be absent from line to line."""

import gzip

import pandas as pd
import polars as pl
import pytest

CLEAN = '{"y":1.5,"p":2.5}\n{"y":3.5,"p":3.25}\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n \n"),
        CLEAN.upper(),
        gzip.compress(CLEAN.encode()),
        '{"y":"1.5","p":[2.5]}\n{"p":[[3.25]],"y":3.5}\n',
        '{"y":1.5,"p":2.5,"c":1}\n{"c":{"y":[9]},"y":3.5,"p":3.25}\n',
        '{"y":true,"p":2}\n{"y":false,"p":0.25}\n',
    ],
)
def test_the_same_answer(score, content):
    report = score(content)
    assert (report.n, report["mae"]) == (2, 0.625)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + '{"y":1,"p":', "Line 3 is not one whole JSON object"),
        (CLEAN + "[1,2]\n", "Line 3 is not one whole JSON object"),
        ('[{"y":1,"p":2}]', "Line 1 is not one whole JSON object"),
        ('{\n"y":1,\n"p":2\n}', "Line 1 is not one whole JSON object"),
        (CLEAN + '\n{"y":1,"p":"two"}', "'two' in field 'p' at line 4 is not a number"),
        (CLEAN + '{"y":1,"p":[1,234]}', "field 'p' at line 3 is not a number"),
        (CLEAN + '{"y":1,"p":"1,234"}', "field 'p' at line 3 is not a number"),
        (CLEAN + '{"y":1}', "missing in column 'p' at line 3"),
        (CLEAN + '{"y":1,"p":Infinity}', "infinity.*column 'p' at line 3"),
        (CLEAN.replace("p", "pred"), "no column 'p'.*'y', 'pred'"),
    ],
)
def test_refused_with_the_cause(score, content, cause):
    with pytest.raises(ValueError, match=cause):
        score(content)


def test_a_first_decimal_after_many_integers(score):
    assert score('{"y":1,"p":0}\n' * 30_000 + '{"y":1.5,"p":0}')["max_error"] == 1.5


def test_absent_fields_and_nulls_are_missing(score):
    content = '{"y":1}\n' * 20_000 + '{"y":1,"p":null}\n{"y":NaN,"p":1}\n{}\n' + CLEAN
    report = score(content, nan_policy="omit")
    assert (report.n, report.n_missing, report["mae"]) == (2, 20_003, 0.625)


def test_large_integers_keep_their_digits(score):
    assert score(f'{{"y":{2**62 + 3},"p":{2**62}}}')["mae"] == 3


@pytest.mark.parametrize(
    ("keys", "groups"),
    [
        (['"b"', '"\\u00e9"', "null", '"007"'], ["007", "b", "é", None]),
        (["10", "2", "null", str(10**14 + 1)], [2, 10, 10**14 + 1, None]),
        (["1", '"a"', "2.50", "true"], ["1", "2.50", "a", "true"]),
        (['"2024-01-31"', '"2024-01-31T10:00:00"'], ["2024-01-31", "2024-01-31T10:00:00"]),
    ],
)
def test_keys(score, keys, groups):
    content = "".join(f'{{"y":1,"p":2,"k":{key}}}\n' for key in keys)
    assert score(content, by="k").groups["k"].tolist() == groups


def test_as_pandas_and_polars_write_it(score, rng):
    columns = {"y": rng.normal(size=5000).round(6), "p": rng.integers(9, size=5000)}
    columns["k"] = rng.choice(["a/b", 'say "é"', "c"], 5000)
    expected = score(pd.DataFrame(columns).to_csv(), by="k", metrics="mae").groups
    for content in (
        pd.DataFrame(columns).to_json(orient="records", lines=True),
        pl.DataFrame(columns).write_ndjson(),
    ):
        groups = score(content, by="k", metrics="mae").groups
        assert groups["k"].tolist() == expected["k"].tolist()
        assert groups["mae"] == pytest.approx(expected["mae"], rel=1e-14)
