"""One random case: who takes part, whether they agree, and how their times compare."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.harness import OURS, paired_ratio, race, rest, typical_time

NEAR_FLOOR = 1.3
_UNDEFINED = 1e12  # Peers divide by a variance of 0, or by its rounding error.


class Contender(NamedTuple):
    """Only `call` is timed. `read` turns its result into numbers that the others' can be set by."""

    call: Callable
    read: Callable = np.asarray


@dataclass(frozen=True)
class Trial:
    label: str
    n_values: int  # of the predictions
    ours: Contender
    peers: dict[str, Contender]
    floor: Callable[[], tuple[str, float]] | None = None  # what cannot be avoided, and its time
    target: float = 2
    tolerance: float = 1e-8
    # If the peers would lose digits on these types: one of them on a float64 copy, to agree with.
    reference: Contender | None = None


class Outcome(NamedTuple):
    label: str
    n_values: int
    time: float
    peer: str
    speedup: float
    target: float
    floor: str = ""  # It is measured only if the target is missed.
    floor_time: float = 0.0

    @property
    def is_at_floor(self):
        return self.time <= NEAR_FLOOR * self.floor_time

    @property
    def is_short(self):
        return self.speedup < self.target and not self.is_at_floor


def check_agreement(trial):
    """This also warms up every contender."""
    ours = np.ravel(trial.ours.read(trial.ours.call())).astype(float)
    judges = {"the reference": trial.reference} if trial.reference else trial.peers
    for name, (call, read) in judges.items():
        theirs = np.ravel(read(call())).astype(float)
        if ours.shape != theirs.shape:
            raise AssertionError(f"{trial.label}: {name} has {len(theirs)} of {len(ours)} values.")
        is_defined = np.abs(theirs) < _UNDEFINED
        is_defined |= np.isfinite(theirs) & (np.abs(ours) > _UNDEFINED)
        np.testing.assert_allclose(
            ours[is_defined],
            theirs[is_defined],
            rtol=trial.tolerance,
            atol=trial.tolerance,
            err_msg=f"{trial.label}: {name} disagrees.",
        )
    if trial.reference:
        for peer in trial.peers.values():
            peer.call()


def run(trial):
    """One short round decides a clear win. Anything closer is raced against the quicker peers."""
    check_agreement(trial)
    calls = {OURS: trial.ours.call} | {name: peer.call for name, peer in trial.peers.items()}
    times = {}
    for name, call in calls.items():
        rest()
        times[name] = [typical_time(call, 0.004)]
    fastest = min(times[peer][0] for peer in trial.peers)
    if fastest < 2 * trial.target * times[OURS][0]:
        close = {
            name: calls[name] for name in calls if name == OURS or times[name][0] < 2 * fastest
        }
        times = race(close, n_rounds=5, turn=0.006, allowance=0.2)
    ratios = {peer: paired_ratio(times, peer).median for peer in times if peer != OURS}
    peer = max(ratios, key=ratios.get)
    time, speedup = statistics.median(times[OURS]), 1 / ratios[peer]
    floor = trial.floor() if trial.floor and speedup < trial.target else ()
    return Outcome(trial.label, trial.n_values, time, peer, speedup, trial.target, *floor)
