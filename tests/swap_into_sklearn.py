"""A pytest plugin that runs scikit-learn's own tests with our functions in place of its own."""

import sklearn.metrics
from sklearn.metrics import _regression, _scorer

import fastmetrics as fm

NAMES = _regression.__ALL__
OURS = {getattr(_regression, name): getattr(fm, name) for name in NAMES}

for module in (sklearn.metrics, _regression):
    vars(module).update({name: getattr(fm, name) for name in NAMES})
for scorer in _scorer._SCORERS.values():
    scorer._score_func = OURS.get(scorer._score_func, scorer._score_func)


def is_regression_row(item):
    from sklearn.metrics.tests.test_common import REGRESSION_METRICS

    names = {*REGRESSION_METRICS, *NAMES}
    parameters = getattr(item, "callspec", None)
    if parameters is None or item.path.name != "test_common.py":
        return True
    return any(
        value in names if isinstance(value, str) else getattr(value, "func", value) in OURS.values()
        for value in parameters.params.values()
        if isinstance(value, str) or callable(value)
    )


def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if is_regression_row(item)
        and "array_api" not in item.name
        and not item.name.startswith("test_scoring_is_not_metric")  # it checks __module__
    ]
