"""One self-contained page on several models."""

import os
from collections.abc import Hashable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.executor import run
from fastmetrics._metrics.names import (
    MetricLike,
    MetricsLike,
    default_names,
    distinct_kinds,
    list_metrics,
    make_request,
)
from fastmetrics._present.figures import graph_objects
from fastmetrics._runtime.config import __version__
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.output import replacing
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.arguments import Arguments, require_models
from fastmetrics._sources.files.file_set import check_not_an_input
from fastmetrics._tasks.compare.settings import BlockSize, check_judging, check_settings
from fastmetrics._tasks.evaluate.baselines import training_constants
from fastmetrics._tasks.html_report.content import describe_source, page_content
from fastmetrics._tasks.html_report.periods import describe_periods
from fastmetrics._tasks.html_report.reading import read_results
from fastmetrics._tasks.plots.clouds import require_rereadable


def write_html_report(
    path: str | os.PathLike[str],
    y_true: ArrayLike,
    models: Mapping[str, ArrayLike] | list[str],
    *,
    data: Any = None,
    by: Any = None,
    sample_weight: ArrayLike = None,
    y_train: ArrayLike = None,
    metrics: MetricsLike | None = None,
    metric: MetricLike | None = None,
    reference: Hashable | None = None,
    cluster: Any = None,
    block_size: BlockSize = "auto",
    confidence: float = 0.95,
    n_resamples: int = 2000,
    seed: int | None = 0,
    nan_policy: str = "raise",
    title: str = "Regression report",
) -> Path:
    """Write a page that opens offline, with the verdict, groups, scores, findings and plots.

    Args:
        path: The file to write. It is replaced whole or not at all.
        by: One key or a list of keys, as in `evaluate`. Each group gets its own verdicts.
        y_train: The training targets, whose mean, median and last value become the baselines.
        metrics: The metrics in the table of scores, as `evaluate` takes them.
        metric: The metric that ranks the models, as in `compare`.
        reference: The model that the others are judged against. The default is the best one.
        cluster: A key whose rows are resampled together, as in `compare`.
        block_size: How many consecutive rows are resampled together, as in `compare`.
        title: The heading of the page.

    Returns:
        The path of the file, as a `pathlib.Path`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fm.write_html_report(f"{folder}/report.html", [1, 2, 3, 4], {"a": [2, 2, 2, 8]}).name
    'report.html'
    """
    function = "write_html_report"
    jinja = require("jinja2", "plot")
    graph_objects()  # fail before the work
    omit = omits_missing(function, nan_policy)
    arguments = Arguments(
        y_true, models, data, sample_weight, by, cluster, omit=omit, single_output=function
    )
    names, kinds = require_models(arguments), arguments.kinds()
    judging = check_judging(function, names, reference, confidence, n_resamples, seed)
    settings = check_settings(function, arguments, metric, block_size, judging)
    listed = default_names(distinct_kinds(kinds)) if metrics is None else list_metrics(metrics)
    request = make_request([*listed, metric or settings.metric_name], kinds=kinds)
    check_not_an_input(path, data)
    with replacing(path) as file:
        source = arguments.open()
        require_rereadable(function, source.access)
        constants = None if y_train is None else training_constants(y_train, omit)
        results = run(source, read_results(source, kinds, request, settings, constants))
        environment = jinja.Environment(autoescape=True, undefined=jinja.StrictUndefined)
        text = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
        page = environment.from_string(text).generate(
            page_content(results, settings, describe_periods(arguments)),
            title=title,
            source=describe_source(arguments),
            version=__version__,
            plotly=require("plotly.offline", "plot").get_plotlyjs(),
        )
        file.writelines(page)
    return Path(path)
