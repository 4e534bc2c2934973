"""From the command line's words to lists, constraints, estimates and draws."""

import ast
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import mixcheck
from mixcheck.core.errors import InputError

_NETCDF, _ZIP = b"\x89HDF", b"PK\x03\x04"


def words(given: list[str] | str | None) -> list[str]:
    """The items of an option that may be repeated or hold commas."""
    values = [given] if isinstance(given, str) else given or []
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


def sizes(given: list[str]) -> list[int]:
    """The values of K in words such as 1-6 or 2,3,5. A single number N means 1 to N."""
    from mixcheck.core.model import MAX_COMPONENTS

    items = words(given)
    found: list[int] = []
    for item in items:
        low, dash, high = item.replace("..", "-").replace(":", "-").partition("-")
        are_numbers = low.isdecimal() and (not dash or high.isdecimal())
        if not are_numbers or not 0 < int(low) <= int(high or low):
            raise InputError(f"-k takes a range such as 1-6 or a list such as 2,3,5, not {item!r}.")
        first = 1 if len(items) == 1 and not dash else int(low)
        if int(high or low) > MAX_COMPONENTS:
            raise InputError(f"{high or low} components is over the limit of {MAX_COMPONENTS}.")
        found += range(first, int(high or low) + 1)
    return found


def pairs(given: list[str]) -> dict[str, Any]:
    """The OURS=THEIRS pairs of --name. In means=a,b each component has a variable of its own."""
    found: dict[str, list[str]] = {}
    theirs = None
    for word in words(given):
        ours, equals, name = word.rpartition("=")
        theirs = found.setdefault(ours, []) if equals else theirs
        if theirs is None:
            raise InputError(f"--name takes OURS=THEIRS, such as weights=w, not {word!r}.")
        theirs.append(name)
    return {ours: names[0] if len(names) == 1 else names for ours, names in found.items()}


def unless_none(word: str) -> str | None:
    """The word none takes back what an example supplies."""
    return None if word.lower() == "none" else word


def fixed_values(given: list[str]) -> dict[str, list[Any]]:
    """Each parameter's values, from words such as means=0,_."""
    fixed = {}
    for word in given:
        name, _, values = word.partition("=")
        try:
            cells = ast.literal_eval(f"[{values.replace('inf', '1e999').replace('_', ' None ')}]")
        except (ValueError, SyntaxError, TypeError):
            cells = []
        if not cells:
            raise InputError(
                "--fixed takes a value for each component, with _ where it is free: means=0,_ or, "
                f"in several columns, means=[0,0],_. It cannot read {word!r}."
            )
        fixed[name.strip()] = cells
    if len(fixed) < len(given):
        raise InputError("--fixed names a parameter twice; give all its values at once.")
    return fixed


def read_estimate(path: Path) -> Any:
    """The parameters in a JSON file, or the MLE of a saved result."""
    content = _content(path, "estimate")
    try:
        is_saved = content.startswith(_NETCDF)
        found = mixcheck.load(path).to_dict() if is_saved else json.loads(content)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The estimate {str(path)!r} is not valid JSON: {error}.") from error
    if isinstance(found, dict) and found.get("mle", {}) is None:
        raise InputError(f"{str(path)!r} holds no fit, because every start collapsed.")
    return found


def read_draws(paths: list[Path]) -> Any:
    """A posterior in a netCDF or .npz file. The library reads CmdStan's files by their paths."""
    import numpy as np

    from mixcheck.saving.netcdf import open_netcdf

    path = paths[0]
    if len(paths) > 1 or path.suffix.lower() == ".csv" or path.expanduser().is_dir():
        return paths
    content = _content(path, "draws")
    if not content.startswith(_ZIP):
        return open_netcdf(content, path)
    try:
        return dict(np.load(io.BytesIO(content)))
    except (ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{str(path)!r} is not a whole .npz file of plain arrays.") from error


def _content(path: Path, what: str) -> bytes:
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the {what} {str(path)!r}: {error.strerror}.") from error
