"""`fastmetrics score --axis` on NPY and NPZ files."""

import io

import numpy as np
import pandas as pd
import pytest

SOURCES = {
    "npy": ("--true y.npy --pred p.npy", ".npy"),
    "npz": ("all.npz --true y --pred p", ""),
    "both": ("--true all.npz:y --pred p.npy", ".npy"),
}


@pytest.fixture(autouse=True)
def arrays(command, rng):
    y, p = rng.normal(size=(2, 6, 3, 4))
    arrays = {"y": y, "p": np.asfortranarray(p), "w": rng.random((1, 3, 1)), "sea": y > -1}
    np.savez("all", **arrays)
    for name, values in arrays.items():
        np.save(name, values)
    return arrays


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("axis", [(0,), (1, 2), (-1,), (0, 1, 2)], ids=str)
def test_each_cell_of_the_other_axes_has_its_score(command, arrays, source, axis):
    arguments = f"score {SOURCES[source][0]} --axis={','.join(map(str, axis))} --metrics mae"
    expected = abs(arrays["y"] - arrays["p"]).mean(axis)
    found = command(f"{arguments} --format json").json["metrics"]["mae"]
    np.testing.assert_allclose(found, expected, strict=True)
    table = pd.read_csv(io.StringIO(command(f"{arguments} --format csv").output))
    np.testing.assert_allclose(table["mae"], expected.ravel())


@pytest.mark.parametrize("source", SOURCES)
def test_a_mask_and_weights_that_repeat(command, arrays, source):
    files, suffix = SOURCES[source]
    options = f"--axis 1,2 --where sea{suffix} --weight w{suffix} --metrics mae --format json"
    errors, weights = abs(arrays["y"] - arrays["p"]), arrays["w"] * arrays["sea"]
    found = command(f"score {files} {options}").json["metrics"]["mae"]
    np.testing.assert_allclose(found, np.average(errors, (1, 2), weights))


def test_each_cell_has_its_own_training_mean(command, arrays):
    np.save("past", past := arrays["p"][:4])
    options = "--axis 0 --train past.npy --metrics mae --format json"
    baselines = command(f"score --true y.npy --pred p.npy {options}").json["baselines"]
    found = pd.DataFrame(baselines).query("baseline == 'mean'")["mae"]
    np.testing.assert_allclose(found, abs(arrays["y"] - past.mean(0)).mean(0).ravel())


def test_only_weights_and_masks_may_repeat(command, arrays):
    np.save("one", arrays["p"][:1])
    assert "only one row" in command("score --true y.npy --pred one.npy --axis 0", 1).message
    assert "no axis 3" in command("score --true y.npy --pred p.npy --axis 3", 2).message


def test_without_axes_all_are_reduced(command, arrays):
    found = command("score --true y.npy --pred p.npy --metrics mae --format json").json
    assert found["metrics"]["mae"] == pytest.approx(abs(arrays["y"] - arrays["p"]).mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [("--axis lat", "whole numbers"), ("--axis 0 --html r.html", "--html")],
)
def test_a_wrong_call(command, options, message):
    assert message in command(f"score all.npz --true y --pred p {options}", 2).message
