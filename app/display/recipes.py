"""The calls that repeat a check, or take its next step. Names stand in for the user's arrays."""

import shlex
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from mixcheck.cli.flags import declared
from mixcheck.cli.options import Elsewhere, Model
from mixcheck.compare.intervals.methods import QUICK_METHODS
from mixcheck.core.errors import UnavailableError
from mixcheck.examples import EXAMPLES
from mixcheck.models.prior import Prior
from mixcheck.result import Result

_MODEL_FLAGS = [
    word
    for name, _, flag in (*declared(Model), *declared(Elsewhere))
    for word in flag.names
    if name != "random_state"
]
_OUTPUT_FLAGS = ["--json", "--save", "--report", "--memberships"]  # not to overwrite these files
_LINE = 72


def python_call(result: Result) -> str:
    """The call that gives this result."""
    handed_in = {"estimate": result.estimate, "draws": result.their_draws}
    arguments = _arguments(result, result.asked or result.model.options())
    arguments |= {name: name for name, given in handed_in.items() if given is not None}
    arguments["random_state"] = str(result.seed)
    added = [repr(each.method) for each in result.intervals if each.method not in QUICK_METHODS]
    ending = f".with_intervals({', '.join(added)})" if added else ""
    lines = (f"    {name}={value}," for name, value in arguments.items())
    return "\n".join(["mixcheck.check(", "    x,", *lines, f"){ending}"])


def next_arguments(result: Result) -> dict[str, Any] | None:
    if result.step.options is None:
        return None
    if result.passed is None and result.weight_type and result.rows_kept != "all":
        raise UnavailableError(
            f"The next step needs the weights, but the file holds only a {result.rows_kept} of the "
            f"rows. Run it with your own: {next_call(result)}"
        )
    options = _settings(result) | (result.passed or _arrays(result)) | result.step.options
    return {name: value for name, value in options.items() if value is not None}


def next_call(result: Result) -> str | None:
    """The one better check, if there is one; as a command if the result came from one."""
    if result.step.options is None:
        return None
    if result.command:
        # An example brings its point mass unless the command says otherwise.
        example = EXAMPLES.get(str(result.source).removeprefix("the example "))
        unasked = {"point_mass": "none"} if example and "point_mass" in example.model else {}
        stated = {name: value for name, value in result.step.options.items() if value is not None}
        return _next_command(result.command, {**result.step.options, **unasked, **stated})
    arguments = _arguments(result, result.step.options)
    listed = ", ".join(f"{name}={text}" for name, text in arguments.items())
    remark = "  # x is Observations, as before" if result.rows.stated else ""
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


def _settings(result: Result) -> dict[str, Any]:
    """The arguments that are neither the model's nor arrays; None stands for the default."""
    return {
        "weight_type": result.weight_type,
        "ordered": result.ordered,
        "sampler": None if result.sampler == "auto" else result.sampler,
        "max_draws": result.max_draws,
        "random_state": result.seed or None,
        "prior": None if result.prior == Prior() else result.prior,
    }


def _arrays(result: Result) -> dict[str, Any]:
    """The arguments that go with the rows, as the result keeps them."""
    rows, names = result.rows, result.groups
    return {
        "sample_weight": rows.counts if result.weight_type else None,
        "groups": [names[int(code)] for code in rows.column("group")] if names else None,
        "subjects": rows.column("subject") if "subject" in rows.roles else None,
    }


def _arguments(result: Result, options: Mapping[str, Any]) -> dict[str, str]:
    """Each keyword argument as source text: `options`, and then all else that is not a default."""
    settings = {**options, **_settings(result), **options}
    found = {name: repr(value) for name, value in settings.items() if value is not None}
    if "prior" in found:
        given = {each: getattr(result.prior, each.name) for each in fields(Prior)}
        changed = [f"{each.name}={v!r}" for each, v in given.items() if v != each.default]
        found["prior"] = f"mixcheck.Prior({', '.join(changed)})"
    return found | {name: name for name, given in _arrays(result).items() if given is not None}
