"""Score real predictions, then 100 million synthetic ones. Needs NumPy only."""

import time
from pathlib import Path

import numpy as np

import fastmetrics as fm

path = Path(__file__).with_name("diabetes_predictions.csv")
actual, predicted = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
print(f"Linear regression on {len(actual)} diabetes patients")
print(f"  MAE  {fm.mean_absolute_error(actual, predicted):.2f}")
print(f"  RMSE {fm.root_mean_squared_error(actual, predicted):.2f}")
print(f"  R2   {fm.r2_score(actual, predicted):.3f}")

rng = np.random.default_rng(0)
actual = rng.random(100_000_000, np.float32)
predicted = rng.random(100_000_000, np.float32)
predicted *= 0.2
predicted += actual
start = time.perf_counter()
r2 = fm.r2_score(actual, predicted)
print(f"R2 of {len(actual):,} rows: {r2:.4f}, in {1e3 * (time.perf_counter() - start):.0f} ms")
