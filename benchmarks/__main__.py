"""Time each case against its peers, and measure the memory that calls take."""

import argparse
import re
import statistics
from pathlib import Path

import fastmetrics as fm
from benchmarks import memory, results, tables
from benchmarks.cases import SECTIONS
from benchmarks.harness import OURS, format_time, race


def run_timings(options):
    for section, cases in SECTIONS.items():
        chosen = [case for case in cases if re.search(options.pattern, f"{section}: {case.name}")]
        if chosen:
            print(f"\n### {section}\n\n{tables.TIME_HEADER}")
        for case in chosen:
            times = race(case.build(), options.rounds)
            row = tables.time_row(case.name, [case], [times])
            peers = [
                f"{peer} {format_time(statistics.median(own))}"
                for peer, own in times.items()
                if peer != OURS
            ]
            print(row, ", ".join(peers), flush=True)
            if options.save:
                results.save(options.save, section, case.name, times)


def run_memory(options):
    chosen = [name for name in memory.CASES if re.search(options.pattern, f"Memory: {name}")]
    if chosen:
        print(f"\n### Memory\n\n{tables.MEMORY_HEADER}")
    for name in chosen:
        figures = memory.measure(name)
        print(tables.memory_row(name, **figures), flush=True)
        if options.save:
            results.save(options.save, "Memory", name, figures)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regex for 'section: case'")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--save", type=Path, help="a JSON file in which to replace these cases")
    options = parser.parse_args()
    fm.show_config()
    run_timings(options)
    run_memory(options)


if __name__ == "__main__":
    main()
