"""Time random cases of each job against the fastest peer, after checking that the results agree."""

import argparse
import re
import warnings
from pathlib import Path

from benchmarks import results, tables
from benchmarks.harness import format_time
from benchmarks.sweep.jobs import JOBS, draw_trial, summarise
from benchmarks.sweep.scaling import print_scaling
from benchmarks.sweep.trial import run


def print_slowest(outcomes, n_shown):
    print("\n| Case | Slowest first | Time | Speed | Floor, if short |\n|---|---|---|---|---|")
    ordered = sorted(outcomes.items(), key=lambda item: item[1].speedup / item[1].target)
    for number, own in ordered[:n_shown]:
        speed = f"{tables.format_factor(own.speedup)}x {own.peer}"
        floor = own.floor and f"{own.floor} {format_time(own.floor_time)}"
        print(f"| {number} | {own.label} | {format_time(own.time)} | {speed} | {floor} |")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regex for the jobs, or 'Scaling'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, nargs="+", help="the numbers of the cases to repeat")
    parser.add_argument("--max-values", type=float, default=1e7)
    parser.add_argument("--show", type=int, default=8, help="how many of the slowest to list")
    parser.add_argument("--save", type=Path, help="a JSON file in which to replace these jobs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers overflow in float16, and divide by 0.
    for name, job in JOBS.items():
        if not re.search(options.pattern, name):
            continue
        outcomes = {
            number: run(draw_trial(name, options.seed, number, options.max_values))
            for number in options.cases or range(job.n_cases)
        }
        summary = summarise(outcomes.values())
        print(f"\n{tables.SWEEP_HEADER}\n{tables.sweep_row(name, **summary)}", flush=True)
        print_slowest(outcomes, options.show)
        if options.save:
            results.save(options.save, "Random cases", name, summary)
    if options.pattern == "Scaling":
        print_scaling()


if __name__ == "__main__":
    main()
