"""Tiny files whose right score is plain to see."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import fastmetrics as fm


def missed_by(error, **more):
    """Four rows whose MAE is `error`."""
    truth = [1.0, 2.0, 4.0, 8.0]
    return pa.table({"y": truth, "p": [value - error for value in truth], **more})


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pa.Table):
        pq.write_table(content, path)
    else:
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def score(data, **options):
    return fm.evaluate("y", "p", data=data, **{"metrics": "mae"} | options)


def counts(data, key):
    groups = score(data, by=key).groups
    return dict(zip(groups[key].tolist(), groups["n"].tolist(), strict=True))


def peak_megabytes(statement):
    """Of a new interpreter, on Linux."""
    code = f"import fastmetrics as fm; {statement}; print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", code], text=True)
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
