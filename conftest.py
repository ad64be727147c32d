"""Fixtures for the tests and for the examples in docstrings and docs."""

import os
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="count a skipped test as a failure, as CI does"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("fail_on_skip"):
        _path, _line, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{reason} (--fail-on-skip)"
    return report


@pytest.fixture(autouse=True)
def _names_in_examples(doctest_namespace):
    doctest_namespace.update(fm=fm, np=np)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def reference():
    """The folder of other people's data with published answers, which we may not ship."""
    if "FASTMETRICS_REFERENCE_DATA" not in os.environ:
        pytest.skip("FASTMETRICS_REFERENCE_DATA is not set")
    return Path(os.environ["FASTMETRICS_REFERENCE_DATA"])


@pytest.fixture
def threads():
    """`set_num_threads`, undone after the test."""
    before = fm.get_num_threads()
    yield fm.set_num_threads
    fm.set_num_threads(before)
