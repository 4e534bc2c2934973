"""How long work tells its caller where it stands."""

from typing import Protocol


class Progress(Protocol):
    """Called with the name of a stage and how much of it is done."""

    def __call__(self, stage: str, done: float, total: float, /) -> None: ...


def silent(stage: str, done: float, total: float, /) -> None:
    """Show no progress."""
