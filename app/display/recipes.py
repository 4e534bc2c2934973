"""The calls that repeat a check, or take its next step. Names stand in for the user's arrays."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mixcheck.compare.result import Result
from mixcheck.models.prior import Prior

_DEFAULT_METHODS = ("robust", "wald", "posterior")


def python_call(result: Result) -> str:
    """The call that gives this result."""
    judged = {"estimate": "estimate"} if result.estimate is not None else {}
    arguments = _arguments(result, result.request.model.options()) | judged
    arguments["random_state"] = str(result.request.seed)
    added = [repr(each.method) for each in result.intervals if each.method not in _DEFAULT_METHODS]
    ending = f".with_intervals({', '.join(added)})" if added else ""
    lines = (f"    {name}={value}," for name, value in arguments.items())
    return "\n".join(["mixcheck.check(", "    x,", *lines, f"){ending}"])


def next_call(result: Result) -> str | None:
    """The one better check, if there is one."""
    if result.step.options is None:
        return None
    arguments = _arguments(result, result.step.options)
    return f"mixcheck.check(x, {', '.join(f'{name}={text}' for name, text in arguments.items())})"


def _arguments(result: Result, options: Mapping[str, Any]) -> dict[str, str]:
    """Each keyword argument as source text: `options`, and then all else that is not a default."""
    request, rows = result.request, result.data.rows
    own = {
        "weight_type": result.data.weight_type,
        "sampler": None if request.sampler == "auto" else request.sampler,
        "max_draws": request.max_draws,
        "random_state": request.seed or None,
    }
    arrays = {
        "sample_weight": result.data.weight_type is not None,
        "groups": bool(result.groups),
        "subjects": "subject" in rows.roles,
    }
    found = {name: repr(value) for name, value in options.items() if value is not None}
    found |= {name: name for name, given in arrays.items() if given}
    found |= {name: repr(v) for name, v in own.items() if v is not None and name not in options}
    changed = [
        f"{field.name}={getattr(request.prior, field.name)!r}"
        for field in fields(Prior)
        if getattr(request.prior, field.name) != field.default
    ]
    return found | ({"prior": f"mixcheck.Prior({', '.join(changed)})"} if changed else {})
