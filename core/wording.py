"""Numbers and lists in sentences."""

from collections.abc import Iterable

MOST_NAMED = 3  # in a message that lists rows or values


def counted(count: float, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def figure(value: float, digits: int) -> str:
    """'1,200' where a plain format with two digits would give '1.2e+03'."""
    return f"{float(f'{value:.{digits}g}'):,.9g}"


def listed(words: Iterable[str]) -> str:
    """'a, b and c'."""
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def name_components(components: Iterable[int]) -> str:
    """'component 2', 'components 2 and 3'. Text counts from 1."""
    numbers = [str(index + 1) for index in components]
    if not numbers:
        return "the fit"
    return f"components {listed(numbers)}" if len(numbers) > 1 else f"component {numbers[0]}"
