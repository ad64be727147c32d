"""How often each task reads a source that is costly to read."""

import dask
import dask.dataframe as dd
import pytest

import fastmetrics as fm
from fastmetrics._sources.source import TableSource
from tests.tasks.many_ways import MODELS, make_frame

FIVE = [*MODELS, "low", "blend"]
CUBED = fm.Metric("cubed", lambda y, p: abs(y - p) ** 3)


@pytest.fixture(params=["small file", "large file", "dask"])
def count_reads(request, tmp_path, monkeypatch):
    """A function that runs a task on the data, and returns how often the rows were read."""
    frame = make_frame(20_000).eval("low = 0.9 * close\nblend = (wide + close) / 2")
    reads = []
    if request.param == "dask":

        def load():
            reads.append(1)
            return frame

        data = dd.from_delayed([dask.delayed(load)()], meta=frame[:0])
    else:
        data, fold = tmp_path / "rows.parquet", TableSource.fold
        frame.to_parquet(data)

        def counted(source, update, merge):
            reads.append(1)
            return fold(source, update, merge)

        monkeypatch.setattr(TableSource, "fold", counted)
        if request.param == "large file":  # too large for its rows to be kept between passes
            monkeypatch.setattr("fastmetrics._sources.files.reader.MAX_CACHED_BYTES", 0)

    def count(task, *arguments, **options):
        reads.clear()
        task(*arguments, "y", FIVE, data=data, **options)
        return len(reads)

    return count


def test_evaluate_reads_once_and_once_more_for_baselines(count_reads):
    assert count_reads(fm.evaluate) == 1
    assert count_reads(fm.evaluate, by="shop", metrics=["kge", "poisson", CUBED]) == 1
    assert count_reads(fm.evaluate, y_train=[1, 2]) == 1
    assert count_reads(fm.evaluate, baselines=True) in (1, 2)


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape", "pinball(0.9)", "kge", CUBED], ids=str)
@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}, {"sample_weight": "w"}], ids=str)
def test_compare_reads_at_most_three_times(count_reads, metric, options):
    assert 1 <= count_reads(fm.compare, metric=metric, **options) <= 3


@pytest.mark.parametrize(
    "options", [{}, {"by": "shop", "metrics": "all", "metric": "mae"}], ids=str
)
def test_a_report_on_five_models_reads_at_most_five_times(count_reads, options, tmp_path):
    assert 1 <= count_reads(fm.write_html_report, tmp_path / "r.html", **options) <= 5
