"""Write results whole or not at all, and never over the input."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mixcheck.core.errors import InputError
from mixcheck.printable import printable

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")


def check_output(path: str | Path, inputs: Sequence[str | Path] = ()) -> None:
    """Refuse, before the long work, a path that cannot be written or that is one of the inputs."""
    with _explained(path):
        target = _target(path)
        sources = (Path(source).expanduser() for source in inputs)
        if target.exists() and any(s.exists() and s.samefile(target) for s in sources):
            raise InputError(f"{str(path)!r} is an input file. Choose another name for the output.")
        # Only a real attempt finds read-only mounts and access lists.
        _create_beside(target).unlink()


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a temporary file, with the same suffix, that replaces `path` if the block succeeds."""
    with _explained(path):
        target = _target(path)
        temporary = _create_beside(target)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def write_csv(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write the columns but not the index, with no text that a spreadsheet or terminal runs."""
    safe = frame.rename(columns=_as_inert)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_as_inert))
    with atomic_write(path) as temporary:
        safe.to_csv(temporary, index=False, compression=None, lineterminator="\r\n")


def _as_inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # A no-break space is not printable either, but is ordinary in names and harms nothing.
    text = "\u00a0".join(map(printable, cell.split("\u00a0")))
    return f"'{text}" if cell.lstrip().startswith(_FORMULA_STARTS) else text


def _target(path: str | Path) -> Path:
    """The file to replace: a link is written through, not overwritten."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.is_dir() or str(path).endswith(("/", os.sep)):
        raise InputError(f"{str(path)!r} is a folder. Give the name of a file in it.")
    if not target.parent.is_dir():
        raise InputError(
            f"The folder {str(target.parent)!r} does not exist. Create it, or choose another path."
        )
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise InputError(f"{str(path)!r} is not a writable, ordinary file. Choose another path.")
    return target


def _create_beside(target: Path) -> Path:
    # tempfile would make the result readable by its owner alone.
    temporary = target.with_name(f".mixcheck-{secrets.token_hex(6)}{target.suffix}")
    temporary.touch(exist_ok=False)
    return temporary


@contextmanager
def _explained(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. Choose another path."
        ) from error
