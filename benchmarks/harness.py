"""What a benchmark case is, and how contenders are timed side by side."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

OURS = "fastmetrics"
FLOOR = "read floor"


@dataclass(frozen=True)
class Target:
    """Our time may be at most `limit` times the peer's."""

    peer: str
    limit: float

    def describe(self, ratio):
        if self.limit >= 1:
            return f"{ratio:.2f}x the time of {self.peer} (at most {self.limit:g}x)"
        return f"{1 / ratio:.1f}x faster than {self.peer} (at least {1 / self.limit:g}x)"


def within(factor, peer=FLOOR):
    return Target(peer, factor)


def faster(factor, peer):
    return Target(peer, 1 / factor)


@dataclass(frozen=True)
class Case:
    """`build` makes the data and returns each contender as a call, or a tuple of alternatives."""

    name: str
    build: Callable[[], dict]
    targets: tuple[Target, ...]


def alternatives(contender):
    return contender if isinstance(contender, tuple) else (contender,)


def best_time(call, budget):
    """The best of as many runs as fit the budget. Quick calls are timed in loops."""
    best, loops, deadline = math.inf, 1, time.perf_counter() + budget
    while best == math.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(loops):
            call()
        best = min(best, (time.perf_counter() - start) / loops)
        loops = max(int(5e-4 / best), 1)
    return best


def race(contenders, rounds=3, budget=0.15):
    """Each contender's best time, over rounds that take turns so that all share any noise."""
    times = dict.fromkeys(contenders, math.inf)
    for turn in range(rounds):
        for name, contender in contenders.items():
            if turn > 1 and times[name] > 1:
                continue
            for call in alternatives(contender):
                time.sleep(budget)  # lets the last contender's threads stop spinning
                times[name] = min(times[name], best_time(call, budget))
    return times


def format_time(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
