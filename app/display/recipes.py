"""The calls that repeat a check, or take its next step. Names stand in for the user's arrays."""

import shlex
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from mixcheck.compare.intervals.methods import QUICK_METHODS
from mixcheck.compare.result import Result
from mixcheck.models.prior import Prior

_MODEL_FLAGS = ["-k", "--components", "--family", "--covariance-type", "--fixed", "--shared"]
_MODEL_FLAGS += ["--point-mass", "--estimate", "--draws", "--name"]
_OUTPUT_FLAGS = ["--json", "--save", "--report", "--memberships"]  # not to overwrite these files
_LINE = 72


def python_call(result: Result) -> str:
    """The call that gives this result."""
    request = result.request
    handed_in = {"estimate": result.estimate, "draws": result.their_draws}
    arguments = _arguments(result, request.asked or request.model.options())
    arguments |= {name: name for name, given in handed_in.items() if given is not None}
    arguments["random_state"] = str(request.seed)
    added = [repr(each.method) for each in result.intervals if each.method not in QUICK_METHODS]
    ending = f".with_intervals({', '.join(added)})" if added else ""
    lines = (f"    {name}={value}," for name, value in arguments.items())
    return "\n".join(["mixcheck.check(", "    x,", *lines, f"){ending}"])


def next_call(result: Result) -> str | None:
    """The one better check, if there is one; as a command if the result came from one."""
    if result.step.options is None:
        return None
    if result.provenance.command:
        return _next_command(result.provenance.command, result.step.options)
    arguments = _arguments(result, result.step.options)
    listed = ", ".join(f"{name}={text}" for name, text in arguments.items())
    remark = "  # x is Observations, as before" if result.data.rows.stated else ""
    return f"mixcheck.check(x, {listed}){remark}"


def _next_command(command: str, options: Mapping[str, Any]) -> str:
    """The same command with another model, in lines that a shell takes as one."""
    replaced = ArgumentParser(add_help=False, allow_abbrev=False)
    replaced.add_argument(
        *_MODEL_FLAGS, *_OUTPUT_FLAGS, *["--max-draws"] * ("max_draws" in options)
    )
    first, *rest = replaced.parse_known_args(shlex.split(command))[1]
    lines = [first]
    for word in map(shlex.quote, (*rest, *_command_options(options))):
        if len(lines[-1]) + len(word) < _LINE:
            lines[-1] += f" {word}"
        else:
            lines.append(f"  {word}")
    return " \\\n".join(lines)


def _command_options(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "-k" if name == "n_components" else f"--{name.replace('_', '-')}"
        if name == "fixed":
            for parameter, values in value.items():
                cells = str(values)[1:-1].replace("None", "_").replace(" ", "")
                yield from (flag, f"{parameter}={cells}")
        elif value is not None:
            yield from (flag, ",".join(value) if name == "shared" else str(value))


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
