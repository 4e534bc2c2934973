"""One line of the benchmark's table."""

from typing import NamedTuple

from benchmarks.speed.harness import Timing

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


class Row(NamedTuple):
    work: str
    peer_name: str
    ours: Timing
    peer: Timing
    target: float | None  # the least ratio of the peer's time to ours
    answers: str
    agree: bool

    def cells(self):
        ratio = self.peer.seconds / self.ours.seconds
        missed = " (missed)" if self.target and ratio < self.target else ""
        return [
            self.work,
            self.peer_name,
            *(
                _shown(seconds, ".3g")
                for seconds in (self.peer.seconds, self.ours.seconds, self.ours.first_seconds)
            ),
            _shown(ratio, ".0f" if ratio >= 10 else ".2g"),
            _shown(self.target, ".3g") + missed,
            f"{_shown(self.ours.peak_mb, '.0f')}, {_shown(self.peer.peak_mb, '.0f')}",
            self.answers if self.agree else f"DIFFER: {self.answers}",
        ]


def _shown(value, form):
    return "-" if value is None else format(value, form)
