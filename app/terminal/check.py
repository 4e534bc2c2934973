"""A check's document in a terminal: the answer and the findings, and on request the evidence."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text as Styled

from mixcheck.compare.findings import Finding, Verdict
from mixcheck.display import document
from mixcheck.display.grids import Grid, Section, Text
from mixcheck.result import Result
from mixcheck.terminal.layout import as_text, bulleted, paragraphs, table, text

_COLOURS = {
    Verdict.TRUSTED: "green",
    Verdict.CAUTION: "yellow",
    Verdict.REJECTED: "red",
    Verdict.INCONCLUSIVE: "magenta",
}


def check_as_text(result: Result, everything: bool = False) -> str:
    return as_text(show_check(result, everything))


def show_check(result: Result, everything: bool = False) -> Group:
    sections = document.front(result, brief=not everything)
    sections += document.back(result) if everything else []
    more = "--all" if result.command else "print(result.explain())"
    closing = text(f"For the parameters and all the evidence, use {more}.", "dim")
    shown = (show_section(result, section) for section in sections)
    heading = text(document.heading(result), "bold")
    return paragraphs([heading, *shown, None if everything else closing])


def show_section(result: Result, section: Section | None) -> Group | None:
    if section is None or not section.blocks:
        return None
    style = f"bold {_COLOURS[result.verdict]}" if section.name == "verdict" else "bold"
    title = [text(section.title, style)] if section.title else []
    return Group(*title, *(part for block in section.blocks for part in _parts(block)))


def _parts(block: Text | Grid | Finding | None) -> Iterator[RenderableType]:
    match block:
        case Grid():
            yield from filter(None, [table(block)])
        case Finding():
            harmless = block.verdict is Verdict.TRUSTED and not block.advice
            code = text(f"{block.code}: ", "" if harmless else f"bold {_COLOURS[block.verdict]}")
            advice = text(f" -> {block.advice}" if block.advice else "", "italic")
            yield bulleted(
                Styled.assemble(code, text(block.message), advice, style="dim" * harmless)
            )
        case Text(words, "lead"):
            yield Group(text(words), text(""))
        case Text(words, "step"):
            yield Styled.assemble(("\nNext step: ", "bold"), text(words))
        case Text(words, "code"):
            yield from (text(f"  {line}", "cyan") for line in words.splitlines())
        case Text(words, "passed"):
            yield bulleted(text(words, "dim"))
        case Text(words, kind) if kind != "concern":  # the findings themselves come next
            yield text(words, "dim" if kind == "note" else "")
