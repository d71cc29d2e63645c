"""Where the `turnback` command starts."""

import gc
import io
import os
import sys

from turnback.tui.commands.group import turnback


def main() -> None:
    """Run the command line, and end quietly if whoever reads the output has stopped reading."""
    gc.set_threshold(100_000)  # imports and indexing make many objects and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a locale that lacks some characters
    try:
        try:
            turnback(prog_name="turnback")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # as with `turnback list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # or Python would search everything for garbage on its way out
