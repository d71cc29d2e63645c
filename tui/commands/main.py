"""Where the `turnback` command starts."""

import gc
import io
import os
import sys

from turnback.storage.cache.listing import list_ahead
from turnback.storage.folders import find_folders

_OFFLINE = ("list", "tree", "search", "blame")  # they start from the cache, and use no network


def main() -> None:
    gc.set_threshold(100_000)  # imports and indexing make many objects and little garbage
    _get_ahead(sys.argv[1] if sys.argv[1:] else "")
    from turnback.tui.commands.group import turnback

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


def _get_ahead(command: str) -> None:
    """Imports take a tenth of a second on one core, in which the others can start on the cache."""
    if command in ("", *_OFFLINE):
        list_ahead(folders := find_folders())
        if command and not folders.cache.exists():
            from turnback.storage.cache.pool import start_ahead

            start_ahead()
    if command in _OFFLINE:
        _import_asyncio_without_tls()


def _import_asyncio_without_tls() -> None:
    """asyncio does without `ssl` if that cannot be imported, which saves 5 ms."""
    if "ssl" not in sys.modules:
        sys.modules["ssl"] = None  # type: ignore[assignment]
        try:
            __import__("asyncio")
        finally:
            del sys.modules["ssl"]
