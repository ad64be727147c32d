"""Fixtures for the tests and for the examples in docstrings and docs."""

import os
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm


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
