"""One line of the benchmark's table."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.harness import isolated
from benchmarks.markdown import shown

HEADERS = [
    "Work",
    "Peer",
    "Peer (s)",
    "Ours (s)",
    "First call (s)",
    "Ratio",
    "Target",
    "Peak MB: ours, peer",
    "Answers",
]


class Side(NamedTuple):
    """One timing. Rows that share a side time it once."""

    function: Callable  # of the command's options and then `arguments`; it returns a `Timing`
    arguments: tuple = ()
    foreign: bool = False  # another library's work, which `--sides ours` leaves out
    starts_processes: bool = False  # it times processes of its own, so it needs no isolating

    @property
    def name(self):
        return " ".join(map(str, [self.function.__name__, *self.arguments]))

    def run(self, options):
        if self.starts_processes:
            return self.function(options, *self.arguments)
        return isolated(self.function, options, *self.arguments)


class Row(NamedTuple):
    work: str
    peer_name: str  # with its settings
    ours: Side
    peer: Side
    target: float | None  # the least ratio of the peer's time to ours
    judge: Callable  # from both answers to a note, and whether they are as they should be

    def cells(self, ours, peer):
        """From the two sides' records, either of which may be empty."""
        ratio = None
        if "seconds" in ours and "seconds" in peer:
            ratio = peer["seconds"] / ours["seconds"]
            note, agree = self.judge(ours["answer"], peer["answer"])
            note = note if agree else f"DIFFER: {note}"
        else:
            note = "; ".join(
                f"{title} {'failed' if record else 'not timed'}"
                for title, record in (("ours", ours), ("peer", peer))
                if "seconds" not in record
            )
        missed = " (missed)" if self.target and ratio and ratio < self.target else ""
        return [
            self.work,
            self.peer_name,
            *map(shown, (peer.get("seconds"), ours.get("seconds"), ours.get("first_seconds"))),
            shown(ratio, ".0f" if ratio and ratio >= 10 else ".2g"),
            shown(self.target) + missed,
            ", ".join(shown(each.get("peak_mb"), ".0f") for each in (ours, peer)),
            note,
        ]
