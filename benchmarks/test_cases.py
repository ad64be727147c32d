"""The same cases under pytest-benchmark, to save runs and compare commits."""

import pytest

from benchmarks.cases import SECTIONS
from benchmarks.harness import OURS

CASES = [case for cases in SECTIONS.values() for case in cases]


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_speed(benchmark, case):
    assert benchmark(case.build()[OURS]) is not None
