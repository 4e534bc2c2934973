"""How options are declared, and how the values given for them are gathered.

A command's parameter is either annotated with a `Flag`, or is a record of such parameters: a
dataclass, or `Keywords`. An option that is not given is not passed on, so its default stands in
one place: the record, the command or the library.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, get_args, get_type_hints


class Flag(NamedTuple):
    """One option. `read` turns what was typed into what the command gets."""

    panel: str  # of --help
    help: str
    metavar: str | None = None
    names: tuple[str, ...] = ()  # by default the parameter's name, with dashes
    read: Callable[[Any], Any] = lambda typed: typed


class Keywords(dict[str, Any]):
    """A record of only the options given, under the names that the library has for them."""


def declared(record: Callable[..., Any]) -> Iterator[tuple[str, Any, Flag]]:
    """The name, type and flag of each option, with those of the records within."""
    for name, hint in _hints(record).items():
        if isinstance(hint, type):
            yield from declared(hint)
        else:
            kind, flag = get_args(hint)
            yield name, kind, flag._replace(names=flag.names or (f"--{name.replace('_', '-')}",))


def gathered(record: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    """Build a record, or call a command, with its part of the options given."""
    values = {}
    for name, hint in _hints(record).items():
        if isinstance(hint, type):
            values[name] = gathered(hint, given)
        elif name in given:
            values[name] = get_args(hint)[1].read(given[name])
    return record(**values)


def _hints(record: Callable[..., Any]) -> dict[str, Any]:
    hints = get_type_hints(record, include_extras=True)
    hints.pop("return", None)
    return hints
