import pytest

import fastmetrics as fm


@pytest.fixture
def score(tmp_path):
    """Scores a file with the given content. `files` holds the arguments of `fm.Files`."""

    def run(content, files=(), columns=("y", "p"), **options):
        path = tmp_path / "scores.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fm.evaluate(*columns, data=fm.Files(path, **dict(files)), **options)

    return run
