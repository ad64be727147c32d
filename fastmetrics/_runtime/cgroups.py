"""The share of the processor that Linux's control groups allow this process."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def cpu_quota(process: Path = Path("/proc/self")) -> float:
    """In whole cores: the least quota of the process's group and of those above it, or infinity."""
    try:
        return min((_quota_in(*group) for group in _groups_of(process)), default=math.inf)
    except (OSError, ValueError):  # This is not Linux, or it hides these files.
        return math.inf


def _groups_of(process: Path) -> Iterator[tuple[Path, list[str]]]:
    """The folder of each group that limits the process, and the files that hold its quota."""
    own_group = {}
    for line in (process / "cgroup").read_text(errors="replace").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own_group["cgroup2"] = PurePosixPath(path)
        elif "cpu" in controllers.split(","):
            own_group["cgroup"] = PurePosixPath(path)
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, file_system = line.partition(" - ")
        version = file_system.partition(" ")[0]
        if version not in own_group:
            continue
        # A container sees only the part of the hierarchy below `root`.
        _, _, _, root, mount_point, *_ = mount.split(" ")
        below_root = PurePosixPath()
        if own_group[version].is_relative_to(root):
            below_root = own_group[version].relative_to(root)
        for group in (below_root, *below_root.parents):
            yield Path(mount_point, group), _QUOTA_FILES[version]


def _quota_in(folder: Path, files: list[str]) -> float:
    try:
        quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
    except (OSError, ValueError):  # The group does not control the CPU, or its quota is "max".
        return math.inf
    return math.ceil(quota / period) if quota > 0 else math.inf
