"""The mistakes of new users: each message names the cause, and its remedy works."""

import numpy as np
import polars as pl
import pytest

from fastmetrics._runtime.wording import shell_word


@pytest.fixture(autouse=True)
def files(command):
    table = pl.DataFrame({"y": [1.0, 2], "a": [1.0, 3], "b": [2.0, 2], "a,y": [1.0, 4]})
    table.write_csv("t.csv")
    table.with_columns(trees=pl.concat_list("a", "b")).write_parquet("t.parquet")
    np.save("y", np.zeros((6, 3, 4)))
    np.save("p", np.ones((6, 3, 4)))


def test_a_list_column_is_pointed_to_ensemble(command):
    message = command("score t.parquet --true y --pred trees", 1).message
    assert f"--pred {shell_word('ensemble(trees)')}" in message
    assert "mapping" not in message
    assert "crps" in command("score t.parquet --true y --pred 'ensemble(trees)'").output


@pytest.mark.parametrize(
    "arguments",
    [
        "score t.csv --true y --pred a,b",
        "score t.csv --true y --pred a b",
        "compare t.parquet --true y --pred a,b",
        "forecast t.csv --true y --pred a,b",
        "score --true t.csv:y --pred t.csv:a,b",
        "score --true y.npy --pred p.npy,q.npy",
    ],
)
def test_several_models_in_one_pred(command, arguments):
    assert "Repeat --pred" in command(arguments, 2).message


def test_a_column_may_have_a_comma_in_its_name(command):
    assert command("score t.csv --true y --pred A,y --format json").json["metrics"]["mae"] == 1


def test_a_level_given_as_a_percentage(command):
    message = command("forecast t.csv --true y --pred a --intervals 80", 2).message
    assert "Did you mean 0.8?" in message


@pytest.mark.parametrize("flag", ["--weight", "--where"])
def test_weights_or_a_mask_along_another_axis(command, flag):
    arguments = f"score --true y.npy --pred p.npy --axis 1,2 --metrics mae {flag} lat.npy"
    np.save("lat", np.ones(3, bool))
    message = command(arguments, 1).message
    assert "lat.npy has shape (3,), but y.npy has shape (6, 3, 4)" in message
    assert "--on" not in message
    np.save("lat", np.ones((1, 3, 1), bool))
    assert command(f"{arguments} --format json").json["metrics"]["mae"] == [1] * 6
