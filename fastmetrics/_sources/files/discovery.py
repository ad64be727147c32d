"""From paths, folders and globs to the data files that they name."""

import fnmatch
import glob
import itertools
import os
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fastmetrics._sources.files.formats import SUFFIXES, refuse_zarr


class Location(NamedTuple):
    path: Path
    name: str  # for messages
    folders: tuple[str, ...] = ()  # between the path that was given and the file
    is_named: bool = True  # outright, rather than found in a folder or by a glob

    @property
    def partition_folders(self) -> list[str]:
        return [folder for folder in self.folders if "=" in folder]


def find_files(pattern: str) -> list[Location]:
    """At least one, in order of name."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        base, found, failure = path, list(_walk(path)), "The folder holds no data files"
    elif path.exists():
        return [Location(path, str(path))]
    elif glob.has_magic(pattern):
        base = Path(*itertools.takewhile(lambda part: not glob.has_magic(part), path.parts))
        found, failure = list(_match(path, base)), "No file matches"
    else:
        base, found, failure = path, [], "No such file"
    if not found:
        raise FileNotFoundError(f"{pattern}: {failure}.")
    return [Location(file, str(file), file.parts[len(base.parts) : -1], False) for file in found]


def identity(status: os.stat_result, path: Path) -> Hashable:
    """The same for every name of a file. Some network file systems number all their files 0."""
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def without_repeats(locations: Iterable[Location]) -> list[Location]:
    """Each file once, by the route that passes the most folders such as region=west."""
    found: dict[Hashable, Location] = {}
    for location in locations:
        key = identity(location.path.stat(), location.path)
        if key not in found or len(location.partition_folders) > len(found[key].partition_folders):
            found[key] = location
    return list(found.values())


def _is_hidden(name: str, is_folder: bool) -> bool:
    """Writers give such names to their markers, checksums, locks and unfinished files."""
    is_partition = is_folder and name.startswith("_") and "=" in name
    return name.startswith(("_", ".", "~$")) and not is_partition


def _walk(folder: Path, parents: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if real in parents:  # a link back to a folder above
        return
    refuse_zarr(folder)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path, is_folder = folder / entry.name, entry.is_dir()
        if _is_hidden(path.name, is_folder):
            continue
        if is_folder:
            yield from _walk(path, (*parents, real))
        elif path.suffix.lower() in SUFFIXES:
            yield path


def _match(pattern: Path, base: Path) -> Iterator[Path]:
    """A glob passes over what a folder does, except for what it spells out."""
    spelt_out = [part for part in pattern.parts if _is_hidden(part, is_folder=False)]

    def is_passed_over(name: str, is_folder: bool) -> bool:
        return _is_hidden(name, is_folder) and not any(fnmatch.fnmatch(name, p) for p in spelt_out)

    found = map(Path, glob.iglob(str(pattern), recursive=True))  # noqa: PTH207
    # On Windows, paths themselves would sort regardless of case, unlike the names in a folder.
    for path in sorted(found, key=lambda path: path.parts):
        is_folder = path.is_dir()
        below = path.parts[len(base.parts) :]
        if any(is_passed_over(folder, True) for folder in below[:-1]):
            continue
        if below and is_passed_over(path.name, is_folder):
            continue
        # The end of part.1 or rate0.5 is no suffix.
        may_be_data = path.suffix.lower() in SUFFIXES or path.suffix[1:].isdecimal()
        if is_folder:
            yield from _walk(path)
        elif may_be_data or not pattern.name.endswith("*"):
            yield path
