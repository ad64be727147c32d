"""Print each case's times and ratios as Markdown tables."""

import argparse
import re
from pathlib import Path

import fastmetrics as fm
from benchmarks import chart, memory
from benchmarks.cases import SECTIONS
from benchmarks.harness import OURS, format_time, race


def table_row(case, times):
    peers = ", ".join(f"{name} {format_time(t)}" for name, t in times.items() if name != OURS)
    verdicts = []
    for target in case.targets:
        ratio = times[OURS] / times[target.peer]
        verdicts.append(target.describe(ratio) + ("" if ratio <= target.limit else " **missed**"))
    return f"| {case.name} | {format_time(times[OURS])} | {peers} | {'; '.join(verdicts)} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regex for 'section: case'")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="also draw the headline ratios, as SVG")
    options, results = parser.parse_args(), {}
    fm.show_config()
    for section, cases in SECTIONS.items():
        chosen = [case for case in cases if re.search(options.pattern, f"{section}: {case.name}")]
        if chosen:
            print(
                f"\n### {section}\n\n| Work | {OURS} | Peers | Ratio (target) |\n|---|---|---|---|"
            )
        for case in chosen:
            results[case.name] = race(case.build(), options.rounds)
            print(table_row(case, results[case.name]), flush=True)
    if options.chart:
        options.chart.write_text(chart.draw(results))
    if chosen := [name for name in memory.CASES if re.search(options.pattern, f"Memory: {name}")]:
        print("\n### Memory\n\n| Work | Extra memory | At most |\n|---|---|---|")
        for name in chosen:
            print(memory.table_row(name), flush=True)


if __name__ == "__main__":
    main()
