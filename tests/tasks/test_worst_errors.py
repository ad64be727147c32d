import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm


@pytest.mark.kernel
@pytest.mark.parametrize(("n", "k"), [(20, 1), (1003, 1000), (600_000, 25)])
def test_worst_errors(rng, n, k):
    y, p = rng.integers(0, 200, (2, n)).astype(float)
    p[3] = np.nan
    worst = fm.worst_errors(y, p, k, nan_policy="omit")
    expected = np.argsort(-np.abs(y - p), kind="stable")[:k]
    assert worst.rows["index"].tolist() == expected.tolist()
    assert worst.rows["residual"].tolist() == (y - p)[expected].tolist()
    rest = fm.evaluate(np.delete(y, expected), np.delete(p, expected), nan_policy="omit")
    assert dict(worst.without) == pytest.approx(dict(rest), nan_ok=True)
    assert (worst.without.n, worst.without.n_missing) == (n - k - 1, 1)


def test_worst_errors_of_fewer_than_k_rows():
    worst = fm.worst_errors([1, 2], [1, 5])
    assert (worst.rows["index"].tolist(), worst.without) == ([1, 0], None)


def test_rows_carry_their_labels():
    frame = pd.DataFrame({"y": [1.0, 50, 3], "p": [1, 2, 9]}, index=[20, 10, 30])
    for worst in (fm.worst_errors(frame.y, [1, 2, 9], 2), fm.worst_errors("y", "p", 2, data=frame)):
        assert (worst.rows["index"].tolist(), worst.rows["label"].tolist()) == ([1, 2], [10, 30])
