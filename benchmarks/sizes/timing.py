"""Time one row in processes of its own, and stop them at the limit."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import COMMAND, SPAWN, peak_megabytes, process, timed
from benchmarks.sizes import features
from benchmarks.sizes.inputs import INPUTS

_CALLS = ("first", "second")
_PREPARING = 120  # seconds for imports and inputs, which are not timed


def _time_calls(send, make_call, calls, saved):
    """In a process of its own: report when it is ready, and then after each call."""
    try:
        call = make_call()
        send({})
        for name in calls:
            seconds, answer, *_ = timed(call)
            if saved and not saved.exists():
                answer.save(saved)
            send({name: seconds, "peak_mb": peak_megabytes(), "verdict": _verdict(answer)})
    except Exception as error:
        send({"error": f"{type(error).__name__}: {error}"})


def _verdict(answer):
    return str(getattr(answer, "verdict", "-"))


def _in_python(make_call, limit, calls=_CALLS, saved=None):
    """The calls that end within the limit. The first one's result goes to `saved`."""
    (receiving, sending), found = SPAWN.Pipe(duplex=False), {}
    child = SPAWN.Process(target=_time_calls, args=(sending.send, make_call, calls, saved))
    child.start()
    sending.close()
    try:
        for seconds in (_PREPARING, *[limit] * len(calls)):
            if "error" in found or not receiving.poll(seconds):
                break
            found |= receiving.recv()
    finally:
        child.kill()
        child.join()
    return found


def _in_command(words, limit, folder):
    found = {}
    for name in _CALLS:
        try:
            found[name] = process(COMMAND, *words, cache=folder / "cache", timeout=limit).seconds
        except subprocess.TimeoutExpired:
            break
    return found


def time_row(options, results, name, *_):
    """`results` is a folder that keeps one checked result for each input."""
    route, feature, size = name.split("/")
    saved, limit = results / f"{size}.nc", options.limit
    with tempfile.TemporaryDirectory() as folder:
        arguments = (INPUTS[size], options.seed, Path(folder), saved)
        if features.needs_result(route, feature) and not saved.exists():
            tried = saved.with_suffix(".tried")
            if not tried.exists():
                tried.touch()
                _in_python(
                    partial(features.python_call, "check", *arguments), limit, ["first"], saved
                )
            if not saved.exists():
                return {"error": f"The check that it needs gave no result within {limit:g} s."}
        if route == "python":
            found = _in_python(partial(features.python_call, feature, *arguments), limit)
        else:
            found = _in_command(features.command_words(feature, *arguments), limit, Path(folder))
    return found | {"limit": limit}
