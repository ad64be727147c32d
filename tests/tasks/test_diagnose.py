import numpy as np
import pytest

import fastmetrics as fm

# Each turns predictions and standard normal noise into a truth.
PLANTED = {
    "bias": lambda p, z, rng: p + z - 0.5,
    "heavy_tails": lambda p, z, rng: p + z * np.where(rng.random(len(p)) < 0.03, 12, 1),
    "curvature": lambda p, z, rng: p + z + ((p - 100) ** 2 - 2500 / 3) / 1000,
    "funnel": lambda p, z, rng: p + z * (p - 40) / 50,
    "worse_than_mean": lambda p, z, rng: rng.permutation(p),
}


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
@pytest.mark.parametrize("n", [1000, 300_000])
@pytest.mark.parametrize("kind", PLANTED)
def test_a_planted_fault_is_found_alone(rng, kind, n, scale):
    p = np.sort(rng.uniform(50, 150, n))
    y = PLANTED[kind](p, rng.normal(size=n), rng)
    assert [finding.kind for finding in fm.diagnose(y * scale, p * scale)] == [kind]


def test_targets_near_zero(rng):
    y = rng.uniform(50, 150, 2000) * (rng.random(2000) > 0.05)
    (finding,) = fm.diagnose(y, y + rng.normal(size=2000))
    assert (finding.kind, finding.size) == ("targets_near_zero", np.mean(y == 0))


def test_one_outlier_among_millions_is_found(rng):
    p = rng.uniform(50, 150, 2_000_000)
    y = p + rng.normal(size=len(p))
    y[777] += 5000
    assert [finding.kind for finding in fm.diagnose(y, p)] == ["heavy_tails"]


@pytest.mark.parametrize(("n", "n_runs"), [(3, 20), (100, 300), (5000, 30)])
def test_a_healthy_model_has_no_findings(rng, n, n_runs):
    for _ in range(n_runs):
        p = rng.normal(100, 15, n)
        assert fm.diagnose(p + rng.normal(0, 5, n), p) == []


def test_faults_too_small_to_matter_stay_silent_at_1e8_rows(rng):
    p = rng.uniform(50, 150, 1_000_003)
    y = p + rng.normal(0.03, 1 + p / 1000) + (p - 100) ** 2 / 50_000
    assert fm.diagnose(*(np.tile(values.astype("f4"), 100) for values in (y, p))) == []


def test_degenerate_predictions(rng):
    y = rng.uniform(50, 150, 1000)
    assert fm.diagnose(y, y) == fm.diagnose(y, np.full(1000, y.mean())) == []
    assert [finding.kind for finding in fm.diagnose(y, y + 1)] == ["bias"]
