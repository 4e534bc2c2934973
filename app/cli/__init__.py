"""The `mixcheck` command."""

import os
import sys

from mixcheck.core.errors import MixcheckError

BAD_INPUT, INTERRUPTED = 2, 130


def main() -> None:
    """Run a command. Bad input is one sentence on stderr, and Ctrl-C ends the process at once."""
    try:
        from mixcheck.cli.commands import app

        app(prog_name="mixcheck")
    except MixcheckError as error:
        from mixcheck.printable import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != INTERRUPTED:
            raise
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)  # an orderly exit would wait for threads that are still compiling
