"""Write saved results into docs/performance.md and docs/speed.svg."""

import argparse
import re
from pathlib import Path

from benchmarks import chart, memory, results, tables
from benchmarks.cases import SECTIONS
from benchmarks.sweep.jobs import JOBS

DOCS = Path(__file__).parents[1] / "docs"


def time_table(cases, saved):
    families = {}
    for case in cases:
        families.setdefault(case.family or case.name, []).append(case)
    rows = [
        tables.time_row(name, family, [saved[case.name] for case in family])
        for name, family in families.items()
    ]
    return [tables.TIME_HEADER, *rows]


def memory_table(saved):
    """Each row shows the case of its family that takes the most."""
    rows = []
    for name, family in memory.FAMILIES.items():
        worst = max((saved[case] for case in family), key=lambda figures: figures["used"])
        rows.append(tables.memory_row(name, **worst))
    return [tables.MEMORY_HEADER, *rows]


def sweep_table(saved):
    return [tables.SWEEP_HEADER, *(tables.sweep_row(job, **saved[job]) for job in JOBS)]


def replace_table(page, heading, lines):
    """The page with other lines in place of the first table under a heading."""
    found = re.search(rf"^## {heading}\n(?:(?![|#]).*\n)*((?:\|.*\n)+)", page, re.MULTILINE)
    if not found:
        raise SystemExit(f"docs/performance.md has no table under the heading {heading!r}.")
    return page[: found.start(1)] + "\n".join(lines) + "\n" + page[found.end(1) :]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=results.PUBLISHED)
    saved = results.load(parser.parse_args().results)
    try:
        new_tables = {title: time_table(cases, saved[title]) for title, cases in SECTIONS.items()}
        new_tables["Memory"] = memory_table(saved["Memory"])
        new_tables["Random cases"] = sweep_table(saved["Random cases"])
    except KeyError as missing:
        raise SystemExit(f"The results lack {missing}. Run that with --save first.") from None
    page = (DOCS / "performance.md").read_text("utf-8")
    for heading, lines in new_tables.items():
        page = replace_table(page, heading, lines)
    (DOCS / "performance.md").write_text(page, "utf-8")
    times = {name: own for title in SECTIONS for name, own in saved[title].items()}
    (DOCS / "speed.svg").write_text(chart.draw(times), "utf-8")


if __name__ == "__main__":
    main()
