"""Get the user's input as an uncompressed file on disk, and tell its format."""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from mixcheck.core.errors import InputError
from mixcheck.files.request import check_size

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_FORMATS = {
    (b"PAR1\x15",): "parquet",
    (b"\x93NUMPY",): "npy",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "workbook",
}
_OTHER_FORMATS = {
    (b"\x28\xb5\x2f\xfd",): "a zstd archive",
    (b"\x89HDF", b"CDF\x01", b"CDF\x02"): "netCDF or HDF5",
    (b"%PDF",): "a PDF",
    (b"```",): "fenced Markdown",
    (b"\x80\x04", b"\x80\x05"): "a Python pickle",
    (b"{", b"[{", b"[\n", b"[\r", b"<?xml", b"<html", b"<!DOC", b"<table"): "JSON, HTML or XML",
}


def local_file(source: str | Path, scratch: Path) -> Path:
    """The file itself, or a copy in `scratch` if it is compressed, a pipe or standard input."""
    path = Path(source).expanduser()
    try:
        if str(source) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Pipe data, or name a file.")
            path = _copy(sys.stdin.buffer, scratch / "input")
        elif not path.is_file():
            with path.open("rb") as pipe:
                path = _copy(pipe, scratch / "input")
        check_size(path.stat().st_size)
        return _unpacked(path, scratch / "unpacked")
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise InputError(
            f"Cannot read {str(source)!r}: {getattr(e, 'strerror', None) or e}. Name one readable "
            "data file. If it is compressed, it may be cut short: copy or export it again."
        ) from None


def file_format(path: Path, *, refuse_others: bool) -> str:
    """Go by the first bytes: exports often have the wrong extension, and a pipe has none."""
    if refuse_others and (kind := _by_signature(path, _OTHER_FORMATS)):
        raise InputError(
            f"The file looks like {kind}. Give it as plain CSV, xlsx, Parquet or .npy, "
            "or pass --skip-rows if it is text with a table below its first lines."
        )
    return _by_signature(path, _FORMATS) or "text"


def _by_signature(path: Path, choices: dict[Any, Any]) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    return next((choice for magic, choice in choices.items() if start.startswith(magic)), None)


def _unpacked(path: Path, target: Path) -> Path:
    if unpack := _by_signature(path, _UNPACKERS):
        with unpack(path) as stream:
            return _copy(stream, target)
    if _by_signature(path, _FORMATS) != "workbook" or not zipfile.is_zipfile(path):
        return path
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        names = [n for n in archive.namelist() if n[-1] != "/" and not n.startswith("__MACOSX/")]
        if {"[Content_Types].xml", "mimetype"} & set(names):  # a workbook is an archive too
            return path
        if len(names) != 1:
            raise InputError(f"The archive holds {len(names)} files. Unpack it, and name one.")
        return _copy(archive.open(names[0]), target)


def _copy(stream: IO[bytes], target: Path) -> Path:
    with target.open("wb") as file:
        while block := stream.read(1 << 20):
            check_size(file.tell() + len(block))
            file.write(block)
    return target
