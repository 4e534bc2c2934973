"""A result as one netCDF file. It holds the draws, the rows, and all the rest as JSON."""

import json
from pathlib import Path

import xarray as xr

from mixcheck.core.errors import InputError
from mixcheck.result import Result
from mixcheck.saving.netcdf import as_netcdf, is_sealed, open_netcdf, read_bytes, seal, write_bytes
from mixcheck.saving.summary import to_record

__all__ = ["load", "save", "to_record"]

# A new field with a default needs no new version. Raise it when a field is renamed or changes its
# meaning, and migrate every older version.
FORMAT_VERSION = 3
_FIELDS = "mixcheck_fields"


def save(result: Result, path: str | Path) -> None:
    from mixcheck.saving.fields import take_apart

    fields, rows = take_apart(result)
    tree = xr.DataTree() if result.posterior is None else result.posterior.copy()
    tree["observed_data"] = rows
    tree.attrs = {
        "mixcheck_format": FORMAT_VERSION,
        "mixcheck": json.dumps(to_record(result)),
        _FIELDS: fields,
    }
    write_bytes(seal(as_netcdf(tree)), path)


def load(path: str | Path) -> Result:
    """A result that `save` wrote, in this release or an earlier one."""
    from mixcheck.saving import fields, migrations

    content, name = read_bytes(path), repr(str(path))
    # HDF5 can hang on a damaged file, so the checksum comes before it sees a byte.
    if not is_sealed(content, required=_FIELDS.encode() in content):
        raise InputError(
            f"{name} is damaged: it is truncated, or has changed since it was saved. "
            "Use another copy, or check the data again."
        )
    tree = open_netcdf(content, path)
    if "mixcheck_format" not in tree.attrs:
        raise InputError(f"{name} is a netCDF file, but not a result that mixcheck saved.")
    groups = {group: node.to_dataset() for group, node in tree.children.items()}
    try:
        version = int(tree.attrs["mixcheck_format"])
        if version <= FORMAT_VERSION:
            rows = groups.pop("observed_data")
            posterior = xr.DataTree.from_dict(groups) if groups else None
            if version == FORMAT_VERSION:
                return fields.put_together(json.loads(tree.attrs[_FIELDS]), rows, posterior)
            record = json.loads(tree.attrs["mixcheck"])
            if version == 1:
                return migrations.from_format_1(record, rows, posterior)
            return migrations.from_format_2(
                json.loads(tree.attrs[_FIELDS]), record, rows, posterior
            )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{name} is damaged: part of the result is missing or wrong.") from error
    raise InputError(
        f"{name} has format version {version}, newer than the {FORMAT_VERSION} that this mixcheck "
        "reads; upgrade mixcheck."
    )
