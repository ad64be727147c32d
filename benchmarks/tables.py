"""Measurements as rows of Markdown tables."""

import statistics

from benchmarks.harness import FLOOR, OURS, Ratio, format_time, paired_ratio

MB = 1e6
TIME_HEADER = "| Work | Time | Ratio | Target |\n|---|---|---|---|"
MEMORY_HEADER = "| Work | Extra memory | Target |\n|---|---|---|"
SWEEP_HEADER = "| Job | Under 1e5 values | Larger |\n|---|---|---|"


def fastest_peer(times):
    peers = [name for name in times if name not in (OURS, FLOOR)]
    return max(peers, key=lambda peer: paired_ratio(times, peer).median, default=None)


def time_row(name, cases, runs):
    """The row of one case, or of a family. `runs` holds each case's times in each round."""
    limits = {target.peer: target.limit for target in cases[0].targets}
    peers = [*limits]
    if (fastest := fastest_peer(runs[0])) and fastest not in limits:
        peers.append(fastest)
    ratios = [_describe_ratio(peer, limits.get(peer), runs) for peer in peers]
    by_peer = zip(*(case.targets for case in cases), strict=True)
    verdicts = [_describe_targets(targets, runs) for targets in by_peer]
    time = format_time(statistics.median(statistics.median(times[OURS]) for times in runs))
    return f"| {name} | {time} | {'; '.join(ratios)} | {'; '.join(verdicts)} |"


def memory_row(name, used, allowed):
    amount = "under 1 MB" if used < MB else f"{used / MB:.0f} MB"
    verdict = "" if used <= allowed else " **missed**"
    return f"| {name} | {amount} | ≤ {allowed / MB:.0f} MB{verdict} |"


def sweep_row(job, small, large):
    def describe(n_cases, n_short, speedup):
        if n_cases == 0:
            return "no cases"
        verdict = f"**{n_short} of {n_cases} missed**" if n_short else f"all {n_cases} met"
        return f"{format_factor(speedup)}x; {verdict}"

    return f"| {job} | {describe(**small)} | {describe(**large)} |"


def format_factor(factor):
    if factor < 1.995:
        return f"{factor:.2f}"
    return f"{factor:.1f}" if factor < 9.95 else f"{factor:.0f}"


def _ratio_of_cases(peer, runs):
    """One case's ratio with its quartiles, or a family's middle ratio with its extremes."""
    ratios = [paired_ratio(times, peer) for times in runs if peer in times]
    if len(ratios) == 1:
        return ratios[0]
    medians = [ratio.median for ratio in ratios]
    return Ratio(min(medians), statistics.median(medians), max(medians))


def _describe_ratio(peer, limit, runs):
    ratio = _ratio_of_cases(peer, runs)
    is_speedup = (ratio.median if limit is None else limit) < 1
    if is_speedup:
        ratio = Ratio(1 / ratio.high, 1 / ratio.median, 1 / ratio.low)
    low, median, high = map(format_factor, ratio)
    relation = "as fast as" if is_speedup else "the time of"
    spread = "" if ratio.low == ratio.high else f" ({low}-{high})"
    return f"{median}x{spread} {relation} {'the ' + peer if peer == FLOOR else peer}"


def _describe_targets(targets, runs):
    """Each case's target against one peer."""
    is_speedup = targets[0].limit < 1
    factors = [1 / target.limit if is_speedup else target.limit for target in targets]
    ends = dict.fromkeys(f"{factor:g}" for factor in (min(factors), max(factors)))
    goal = f"{'≥' if is_speedup else '≤'} {'-'.join(ends)}x"
    n_missed = sum(
        paired_ratio(times, target.peer).median > target.limit
        for target, times in zip(targets, runs, strict=True)
    )
    if n_missed == 0:
        return goal
    if len(runs) == 1:
        return f"{goal} **missed**"
    return f"{goal} **missed in {n_missed} of {len(runs)}**"
