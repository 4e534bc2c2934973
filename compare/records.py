"""Plain values for strict JSON."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from mixcheck.core.lazy import pd
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters

FORMAT_VERSION = 3  # of the JSON that users read; raise it if a key goes or changes its meaning


def plain(value: Any) -> Any:
    """Dicts, lists, strings and finite numbers only. A missing or infinite number is None."""
    if isinstance(value, Parameters):
        return plain(value.to_dict())
    if isinstance(value, Model):
        return plain(value.options())
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Enum):
        return value.value
    missing = value is pd.NA or (isinstance(value, float) and not math.isfinite(value))
    return None if missing else value
