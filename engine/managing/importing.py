"""Taking in a session that comes from another machine."""

import os
import time
from pathlib import Path

from turnback.engine.agent.loading import load_sdk
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.bundle import read_bundle, too_big_for_memory
from turnback.storage.archive.package import TRANSCRIPT, Package, lay_out, require_safe
from turnback.storage.errors import Refusal
from turnback.storage.forks import Fork, forget_fork, save_fork
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch, Outline
from turnback.storage.transcripts.outline import outline_of_bytes


async def import_bundle(catalog: Catalog, path: Path, cwd: str | None) -> Branch:
    return await take_in(catalog, await reading(read_bundle, path), cwd)


async def take_in(catalog: Catalog, package: Package, cwd: str | None) -> Branch:
    """Writes a session from another machine into Claude's folder, to go on in `cwd` if given.

    The session shows only once all of it is there, so a killed import can just be run again.
    """
    require_safe(package)
    session, data = package.session, catalog.folders.data
    if session in catalog.branches:
        raise Refusal(f"The session {session} is here already. Nothing was written.")
    outline = await _outline_of(package)
    if cwd and not os.path.isdir(cwd):
        raise Refusal(f"There is no directory {cwd}. Name the one that holds the project here.")
    home = os.path.realpath(cwd) if cwd else outline.cwd
    package = package._replace(project=await project_key(home or os.getcwd()))
    if home != outline.cwd:  # a fork record is how turnback gives one session another directory
        imported = len(outline.path_to(outline.live))
        save_fork(data, Fork(session, "", "", imported, home, time.time()))
    elif session in catalog.forks and not catalog.forks[session].parent:
        forget_fork(data, session)  # left by an earlier import into another directory
    await writing(lay_out, package, catalog.folders.claude)
    await catalog.refresh()
    return catalog.find(session)


async def _outline_of(package: Package) -> Outline:
    """Reads the turns of a session to import. Refuses one that has none, or is too big to read."""
    try:
        outline = await reading(outline_of_bytes, package.parts[TRANSCRIPT], package.session)
    except MemoryError as error:
        raise too_big_for_memory() from error
    if not outline.turns:
        raise Refusal("That session has no turns. Nothing was written.")
    return outline


async def project_key(directory: str) -> str:
    """Returns the name of the folder in which Claude files a directory's sessions."""
    await load_sdk()
    from turnback.engine.agent.sessions import project_key_for_directory

    return project_key_for_directory(directory)
