"""What a benchmark case is, and how contenders are timed side by side.

A shared host's speed drifts within seconds, so only times taken close together can be divided. The
contenders therefore take short turns in rounds, and each round gives one ratio.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

OURS = "fastmetrics"
FLOOR = "read floor"
FEWEST_ROUNDS = 3


@dataclass(frozen=True)
class Target:
    """Our time may be at most `limit` times the peer's."""

    peer: str
    limit: float


def within(factor, peer=FLOOR):
    return Target(peer, factor)


def faster(factor, peer):
    return Target(peer, 1 / factor)


@dataclass(frozen=True)
class Case:
    """`build` makes the data and returns each contender as a call, or a tuple of alternatives.

    Cases of one `family` have targets against the same peers, and share a published row.
    """

    name: str
    build: Callable[[], dict]
    targets: tuple[Target, ...]
    family: str | None = None


class Ratio(NamedTuple):
    """Our time over a peer's: the median of the rounds, between their quartiles."""

    low: float
    median: float
    high: float


def paired_ratio(times, peer):
    ratios = [ours / theirs for ours, theirs in zip(times[OURS], times[peer], strict=False)]
    if len(ratios) == 1:
        return Ratio(*ratios * 3)
    return Ratio(*statistics.quantiles(ratios, n=4, method="inclusive"))


def rest(longest=0.3, nap=0.003):
    """Wait for the last contender's threads to stop spinning, so that the next has all cores."""
    deadline = time.perf_counter() + longest
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def typical_time(call, seconds):
    """The median of as many runs as fit in the time, or of one. Quick calls are timed in loops."""
    times, n_loops, deadline = [], 1, time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(n_loops):
            call()
        times.append((time.perf_counter() - start) / n_loops)
        n_loops = max(int(2e-4 / times[-1]), 1)
    return statistics.median_low(times)


def race(contenders, n_rounds=9, turn=0.03, allowance=1.0):
    """Each contender's time in each round. Of a peer's alternatives, the fastest is kept.

    A turn lasts `turn` seconds, or one call. A peer that has used `allowance` seconds sits out the
    rounds after the first few.
    """
    entrants = [
        (name, call)
        for name, contender in contenders.items()
        for call in (contender if isinstance(contender, tuple) else (contender,))
    ]
    # After a run to warm up, the quickest peers go next to us, since drift affects them most.
    first_times = {call: typical_time(call, 0) for _, call in entrants}
    entrants.sort(key=lambda entrant: (entrant[0] != OURS, first_times[entrant[1]]))
    times = {call: [] for _, call in entrants}
    for finished_rounds in range(n_rounds):
        playing = [
            call
            for name, call in entrants
            if name == OURS or finished_rounds < FEWEST_ROUNDS or sum(times[call]) < allowance
        ]
        if len(playing) == 1 and finished_rounds >= FEWEST_ROUNDS:
            break
        for call in playing:
            rest()
            times[call].append(typical_time(call, turn))
    return {
        name: min((times[call] for own, call in entrants if own == name), key=statistics.median)
        for name in contenders
    }


def format_time(seconds):
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
