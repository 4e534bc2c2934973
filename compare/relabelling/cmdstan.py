"""CmdStan's CSV files: a chain in each, a column for each element, and settings in comments."""

import math
import os
import re
from collections.abc import Iterable
from glob import glob
from pathlib import Path

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\S+)")


def read_cmdstan(places: Iterable[str | os.PathLike[str]]) -> dict[str, Array]:
    """Each variable as (chain, draw, ...), without warm-up, from files, folders or patterns."""
    files = [file for place in places for file in _files(Path(place).expanduser())]
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A file of draws is given twice, which would hide how chains differ.")
    chains = [_chain(file) for file in files]
    columns, first = chains[0]
    for file, (own, values) in zip(files, chains, strict=True):
        if own != columns or len(values) != len(first):
            what = "other columns" if own != columns else f"{len(values)} draws, not {len(first)}"
            raise InputError(
                f"{str(file)!r} is no chain of the same run as {str(files[0])!r}: it has {what}."
            )
    table = np.stack([values for _, values in chains])
    elements: dict[str, dict[tuple[int, ...], int]] = {}
    for position, column in enumerate(columns):
        name = re.sub(r"(\.\d+)+$", "", column)  # mu.2.1
        index = tuple(map(int, column.removeprefix(name).split(".")[1:]))
        elements.setdefault(name, {})[index] = position
    found = {}
    for name, positions in elements.items():  # Stan writes the first index fastest, and from 1
        shape, order = max(positions), sorted(positions)
        if order != [tuple(i + 1 for i in index) for index in np.ndindex(shape)]:
            raise InputError(f"{str(files[0])!r} lacks some elements of {name!r}.")
        found[name] = table[..., [positions[i] for i in order]].reshape(*table.shape[:2], *shape)
    return found


def _files(place: Path) -> list[Path]:
    """Those in a folder that have Stan's lp__, since the data often lie beside them."""
    if place.is_file():
        return [place]
    found = list(map(Path, glob(str(place))))
    if place.is_dir():
        found = [file for file in place.glob("*.csv") if _has_draws(file)]
    if not found:
        raise InputError(f"There is no CSV file from CmdStan at {str(place)!r}.")
    return sorted(found, key=lambda file: (len(str(file)), file))  # chain 10 follows chain 9


def _has_draws(file: Path) -> bool:
    header = next((line for line in _lines(file) if not line.startswith("#")), "")
    return "lp__" in header


def _lines(file: Path) -> Iterable[str]:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            yield from filter(None, map(str.strip, lines))
    except OSError as error:
        raise InputError(f"Cannot read the draws {str(file)!r}: {error.strerror}.") from error


def _chain(file: Path) -> tuple[list[str], Array]:
    """The columns' names, and the rows that are draws."""
    if not _has_draws(file):
        raise InputError(
            f"{str(file)!r} is no CSV file from CmdStan: it has no column lp__. Load other draws "
            "first, and pass their arrays."
        )
    settings: dict[str, str] = {}
    rows, n_before = [], 0
    for line in _lines(file):
        if not line.startswith("#"):
            rows.append(line)
        elif "Adaptation terminated" in line:
            n_before = len(rows) - 1
        elif setting := _SETTING.match(line):
            settings.setdefault(setting[1], setting[2])
    if settings.get("save_warmup") in ("1", "true") and not n_before:  # adaptation was off
        n_before = math.ceil(int(settings.get("num_warmup", 0)) / int(settings.get("thin", 1)))
    method = settings.get("method")
    draws = rows[1 + n_before + (method == "variational") :]  # whose first row is its mean
    if method == "optimize" or not draws:
        raise InputError(f"{str(file)!r} holds no draws from a posterior.")
    columns = rows[0].replace('"', "").split(",")
    try:
        return columns, np.loadtxt(draws, delimiter=",", ndmin=2).reshape(len(draws), len(columns))
    except ValueError as error:
        raise InputError(f"{str(file)!r} is damaged or unfinished: {error}.") from error
