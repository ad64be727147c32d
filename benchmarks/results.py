"""Saved measurements: a JSON object of sections, each of which maps its cases to their figures."""

import json
from pathlib import Path

PUBLISHED = Path(__file__).with_name("results.json")


def load(path):
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def save(path, section, name, figures):
    """Replace one case's figures and keep the others, so that a part of a run can be repeated."""
    results = load(path)
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))
    results.setdefault(section, {})[name] = rounded
    sections = [f"{_json(title)}: {_one_line_each(cases)}" for title, cases in results.items()]
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n", "utf-8")


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _one_line_each(cases):
    lines = [f"  {_json(name)}: {_json(figures)}" for name, figures in cases.items()]
    return "{\n" + ",\n".join(lines) + "\n}"
