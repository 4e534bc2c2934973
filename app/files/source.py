"""Get the user's input as a file on disk, within the size limit, and tell its format."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Literal

from mixcheck.core.errors import InputError

MAX_BYTES = 2 * 1024**3

Format = Literal["text", "parquet", "npy", "workbook"]

_FORMATS: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_OTHER_FORMATS = {
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed",
    (b"\x89HDF", b"CDF\x01", b"CDF\x02"): "netCDF or HDF5",
    (b"%PDF",): "a PDF",
    (b"\x80\x04", b"\x80\x05"): "a Python pickle",
    (b"{", b"[{", b"[\n", b"[\r"): "JSON or other marked-up text",
    (b"<?xml", b"<html", b"<!DOC", b"<table"): "HTML or XML",
}


@contextmanager
def local_file(source: str | Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of standard input or a pipe."""
    path = Path(source).expanduser()
    try:
        if str(source) != "-" and path.is_file():
            check_size(path.stat().st_size)
            yield path
            return
        with TemporaryDirectory(prefix="mixcheck-") as folder:
            copy = Path(folder, "input")
            if str(source) == "-":
                _copy(_standard_input(), copy)
            else:
                with path.open("rb") as pipe:
                    _copy(pipe, copy)
            yield copy
    except OSError as error:
        raise InputError(
            f"Cannot read {str(source)!r}: {error.strerror or error}. "
            "Give the path of one readable data file, or - for standard input."
        ) from None


def file_format(path: Path) -> Format:
    """Go by the first bytes: exports often have the wrong extension, and a pipe has none."""
    with path.open("rb") as file:
        start = file.read(8)
    for signatures, kind in _OTHER_FORMATS.items():
        if start.startswith(signatures):
            raise InputError(f"The file is {kind}. Give it as plain CSV, xlsx, Parquet or .npy.")
    return next((kind for magic, kind in _FORMATS.items() if start.startswith(magic)), "text")


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"The data are larger than the limit of {MAX_BYTES / 1024**3:g} GiB. Export only the "
            "columns to fit, a random sample, or a table of counts for --weights."
        )


def _standard_input() -> BinaryIO:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe the data in, or name a file.")
    return sys.stdin.buffer


def _copy(stream: BinaryIO, target: Path) -> None:
    with target.open("wb") as file:
        while block := stream.read(1 << 20):
            check_size(file.tell() + len(block))
            file.write(block)
