"""The `mixcheck` command."""

import os
import sys
import warnings
from typing import NoReturn

from mixcheck.cli.startup import discard
from mixcheck.core.errors import MixcheckError
from mixcheck.printable import printable

BAD_INPUT, INTERRUPTED = 2, 130


def main() -> None:
    """Run a command. Bad input is one sentence on stderr, and Ctrl-C ends the process at once."""
    usual_hook, usual_format = sys.unraisablehook, warnings.formatwarning

    def heed_ctrl_c(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised inside JAX's garbage-collection callback."""
        if lost.exc_type is KeyboardInterrupt:
            _stop()
        usual_hook(lost)

    sys.unraisablehook = heed_ctrl_c
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(str(message))}\n"
    try:
        from mixcheck.cli.commands import app

        # On Windows, Typer would expand a glob that was quoted to keep it whole.
        app(prog_name="mixcheck", windows_expand_args=False)
    except MixcheckError as error:
        _fail(str(error))
    except OSError as error:  # such as a full stdout
        _fail(f"{error}.")
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != INTERRUPTED:
            raise
        _stop()
    finally:
        sys.unraisablehook, warnings.formatwarning = usual_hook, usual_format


def _fail(cause: str) -> NoReturn:
    for stream, words in ((sys.stdout, ""), (sys.stderr, f"Error: {printable(cause)}\n")):
        try:
            print(words, end="", file=stream, flush=True)
        except OSError:
            discard(stream)
    sys.exit(BAD_INPUT)


def _stop() -> NoReturn:
    print("Interrupted.", file=sys.stderr, flush=True)
    os._exit(INTERRUPTED)  # an orderly exit would wait for threads that are still compiling
