"""Open a compressed file as a stream of its contents."""

import bz2
import gzip
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from mixcheck.core.errors import InputError
from mixcheck.files.database import connect, file_literal
from mixcheck.files.request import check_size

_DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_LAST_LINE = _ZSTD + b"\x20\x02\x11\x00\x00\n\x04"  # a frame that holds these last two bytes


@contextmanager
def unpacked(path: Path, scratch: Path) -> Iterator[IO[bytes] | None]:
    """None if the file is not compressed."""
    with path.open("rb") as file:
        start = file.read(8)
    openers: dict[bytes | tuple[bytes, ...], Any] = {
        b"\x1f\x8b": gzip.open,
        tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
        b"\xfd7zXZ": lzma.open,
        b"PK\x03\x04": _open_zip,
        _ZSTD: partial(_open_zstd, scratch=scratch),
    }
    opener = next((opener for magic, opener in openers.items() if start.startswith(magic)), None)
    try:
        with (opener and opener(path)) or nullcontext() as stream:
            yield stream
    except _DAMAGE as error:
        raise InputError(
            f"The compressed file cannot be unpacked ({error}). "
            "It may be cut short: copy or export it again, without a password."
        ) from None


def _open_zip(path: Path) -> IO[bytes] | None:
    """The archive's one file, or None for a workbook, which is an archive too."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        names = [name for name in names if not name.endswith("/")]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            return None
        if len(names) != 1:
            raise InputError(f"The archive holds {len(names)} files. Unpack it, and name one.")
        return archive.open(names[0])


def _open_zstd(path: Path, scratch: Path) -> IO[bytes]:
    """Python has no zstd before 3.14, but DuckDB reads lines of UTF-8 from it."""
    import duckdb

    # DuckDB ends a file that is cut short without a word, so add a last line to look for.
    with shutil.copyfile(path, scratch / "marked").open("ab") as marked:
        marked.write(_ZSTD_LAST_LINE)
    try:
        with connect() as database, (scratch / "lines").open("wb") as file:
            database.execute(
                f"SELECT coalesce(line, '') FROM read_csv({file_literal(scratch / 'marked')}, "
                "compression='zstd', auto_detect=false, header=false, columns={'line': 'VARCHAR'}, "
                "delim=e'\\x1f', quote='', escape='', strict_mode=false, parallel=false)"
            )
            last = ""
            while lines := [line for (line,) in database.fetchmany(2048)]:
                check_size(file.tell())
                last = lines[-1]
                file.write("".join(f"{line}\n" for line in lines if line != "\x04").encode())
    except duckdb.Error:
        last = ""
    if last != "\x04":
        raise EOFError("zstd is read only if it is whole and holds UTF-8 text")
    return (scratch / "lines").open("rb")
