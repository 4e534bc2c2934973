"""netCDF files by way of memory, since HDF5 can crash on a full disk and hang on a damaged file."""

import hashlib
import io
from pathlib import Path

import xarray as xr

from mixcheck.core.errors import InputError
from mixcheck.files.output import atomic_write

_MARK = b"\nmixcheck sha256 "
_DIGITS = 64


def as_netcdf(tree: xr.DataTree) -> bytes:
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    return buffer.getvalue()


def open_netcdf(content: bytes, path: str | Path) -> xr.DataTree:
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
            return tree.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{str(path)!r} is not a whole netCDF-4 file; it may be truncated or of another kind."
        ) from error


def seal(content: bytes) -> bytes:
    """Append a checksum. Readers of netCDF-4 ignore what follows the end that the file declares."""
    return content + _MARK + hashlib.sha256(content).hexdigest().encode()


def is_sealed(content: bytes, *, required: bool) -> bool:
    """Whether the checksum is right, or else is absent and need not be there."""
    end = len(content) - len(_MARK) - _DIGITS
    return seal(content[:end]) == content if content[end:].startswith(_MARK) else not required


def read_bytes(path: str | Path) -> bytes:
    file = Path(path).expanduser()
    try:
        if not file.is_file():
            raise InputError(f"There is no file {str(path)!r}.")
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error


def write_bytes(content: bytes, path: str | Path) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def write_netcdf(tree: xr.DataTree, path: str | Path) -> None:
    write_bytes(as_netcdf(tree), path)
