"""A recorder that holds to the config, and stores nothing while `never` is in doubt.

Parsing the config costs a hook as much as a whole snapshot, so the outcome is kept in the cache.
"""

import marshal
import os
from contextlib import suppress

from turnback.engine.guard import Guard
from turnback.engine.recording.recorder import Recorder
from turnback.storage.files import write_private
from turnback.storage.folders import Folders
from turnback.storage.snapshots.limits import Limits

_CACHE = "limits"


def configured_recorder(
    folders: Folders, directory: str | None, guard: Guard | None = None
) -> Recorder:
    """A recorder with the config's limits, or a halted one if a mistake may hide some of them."""
    source = _source_of_limits(folders)
    limits = _cached_limits(folders, source)
    if limits is None:
        from turnback.storage.config import load_config, why_no_snapshots

        config, mistakes = load_config(folders.config)
        if mistake := why_no_snapshots(mistakes):
            return Recorder(folders, Limits(never=("*",)), directory, halted_by=mistake)
        limits = config.snapshots.limits
        if source and source == _source_of_limits(folders):  # it was not saved again meanwhile
            with suppress(OSError):
                cached = marshal.dumps((source, tuple(limits)))
                write_private(folders.cache / _CACHE, cached, durable=False)
    return Recorder(folders, limits, directory, guard)


def _source_of_limits(folders: Folders) -> bytes | None:
    """All that the limits follow from: the defaults and the config. None if that is unreadable."""
    path, defaults = folders.config / "config.toml", repr(Limits()).encode()
    try:
        return defaults + path.read_bytes()
    except FileNotFoundError:
        return None if os.path.islink(path) or os.path.islink(folders.config) else defaults
    except OSError:
        return None


def _cached_limits(folders: Folders, source: bytes | None) -> Limits | None:
    with suppress(OSError, EOFError, ValueError, TypeError):
        cached_source, limits = marshal.loads((folders.cache / _CACHE).read_bytes())
        if cached_source == source:
            return Limits(*limits)
    return None
