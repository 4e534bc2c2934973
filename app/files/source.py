"""Get the user's input as a file on disk, within the size limit, and tell its format."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Literal

from mixcheck.core.errors import InputError
from mixcheck.files.compression import unpacked
from mixcheck.files.request import check_size

Format = Literal["text", "parquet", "npy", "workbook"]

_FORMATS: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_OTHER_FORMATS = {
    (b"\x89HDF", b"CDF\x01", b"CDF\x02"): "netCDF or HDF5",
    (b"%PDF",): "a PDF",
    (b"\x80\x04", b"\x80\x05"): "a Python pickle",
    (b"{", b"[{", b"[\n", b"[\r"): "JSON or other marked-up text",
    (b"<?xml", b"<html", b"<!DOC", b"<table"): "HTML or XML",
}


@contextmanager
def local_file(source: str | Path) -> Iterator[Path]:
    """The file itself, or a temporary copy if it is compressed, a pipe or standard input."""
    path = Path(source).expanduser()
    try:
        with TemporaryDirectory(prefix="mixcheck-") as folder:
            if str(source) == "-":
                path = _copy(_standard_input(), Path(folder, "input"))
            elif not path.is_file():
                with path.open("rb") as pipe:
                    path = _copy(pipe, Path(folder, "input"))
            check_size(path.stat().st_size)
            with unpacked(path, Path(folder)) as stream:
                path = path if stream is None else _copy(stream, Path(folder, "unpacked"))
            yield path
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


def _standard_input() -> IO[bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe the data in, or name a file.")
    return sys.stdin.buffer


def _copy(stream: IO[bytes], target: Path) -> Path:
    with target.open("wb") as file:
        while block := stream.read(1 << 20):
            check_size(file.tell() + len(block))
            file.write(block)
    return target
