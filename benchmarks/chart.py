"""The README's chart: how many times faster than the fastest peer, on a log scale."""

import math
from html import escape

from benchmarks.harness import paired_ratio
from benchmarks.tables import fastest_peer, format_factor

HEADLINES = [
    "MSE",
    "R²",
    "R², 100 rows",
    "Gamma",
    "Median",
    "Median, weighted",
    "11 default metrics",
    "3 metrics by 100 integer keys",
    "update, 256 tensor rows",
    "100,000 series, 3 models",
    "20 models, 1e6 rows, 1,000 resamples",
    "Dask arrays, 2e8 rows",
]
LEFT, DECADE, ROW = 270, 150, 26  # pixels


def draw(results):
    height = 60 + ROW * len(HEADLINES)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 {height}" width="820" '
        'font-family="sans-serif" font-size="13" fill="#1c2733">',
        f'<rect width="820" height="{height}" fill="white"/>',
        f'<text x="{LEFT}" y="18" font-weight="bold">Times faster than the fastest peer</text>',
    ]
    for decade in range(3):
        x = LEFT + decade * DECADE
        parts.append(f'<path d="M{x} 28V{height - 24}" stroke="#d9dfe5"/>')
        parts.append(f'<text x="{x}" y="{height - 8}" text-anchor="middle">{10**decade}×</text>')
    for row, name in enumerate(HEADLINES):
        times, y = results[name], 32 + row * ROW
        peer = fastest_peer(times)
        ratio = 1 / paired_ratio(times, peer).median
        label = f"{format_factor(ratio)}× {escape(peer)}"
        width = max(DECADE * math.log10(ratio), 1)
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{width:.0f}" height="18" fill="#0072b2"/>',
            f'<text x="{LEFT + width + 6:.0f}" y="{y + 14}">{label}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
