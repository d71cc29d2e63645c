"""Moving sessions between machines: as a bundle file, or through any `SessionStore`."""

import asyncio
import base64
import importlib
import inspect
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from turnback.engine.agent.loading import load_sdk
from turnback.engine.keeping.export import export_text
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.archive.bundle import bundle_bytes, read_bundle
from turnback.storage.archive.logs import as_log, part_of, sidecar_of, subpath_of, with_sidecars
from turnback.storage.archive.package import TRANSCRIPT, Package, gather, lay_out, require_safe
from turnback.storage.errors import BadRequest, Failure, Refusal
from turnback.storage.files import write_private
from turnback.storage.forks import Fork, save_fork
from turnback.storage.transcripts.copying import Json, to_lines
from turnback.storage.transcripts.model import Branch, Outline
from turnback.storage.transcripts.outline import outline_of_bytes

Kind = Literal["markdown", "json", "bundle"]
UNMASKED = "A bundle is not masked: it holds every secret that the session saw."
_FILES = "turnback/files"  # the subpath for parts that are not transcripts, such as checkpoints


def kind_for(path: Path) -> Kind:
    kinds: dict[str, Kind] = {".json": "json", ".zip": "bundle"}
    return kinds.get(path.suffix.lower(), "markdown")


async def export_file(
    catalog: Catalog, branch: Branch, path: Path, kind: Kind, *, mask: bool
) -> None:
    if not path.parent.is_dir():
        raise Refusal(f"There is no folder {path.parent}. Choose another place.")
    if kind == "bundle":
        data = await asyncio.to_thread(lambda: bundle_bytes(_package_of(branch)))
    else:
        history = await load_history(catalog, branch)
        text = await asyncio.to_thread(export_text, history, kind, mask=mask)
        data = text.encode(errors="replace")
    try:
        await asyncio.to_thread(write_private, path, data, replace=False)
    except FileExistsError as error:
        raise Refusal(f"{path} exists already. Choose another name.") from error


async def import_bundle(catalog: Catalog, path: Path, cwd: str | None) -> Branch:
    return await _take_in(catalog, await asyncio.to_thread(read_bundle, path), cwd)


async def push(branch: Branch, factory: str, key: str | None) -> str:
    """Add to a store what it lacks of a session. Returns the project key it is under."""
    store, package = await _open_store(factory), await asyncio.to_thread(_package_of, branch)
    base = {"project_key": key or package.project, "session_id": package.session}
    logs: dict[str | None, list[Json]] = {_FILES: []}
    for name, data in package.parts.items():
        if name == TRANSCRIPT or subpath_of(name):
            sidecar = package.parts.get(sidecar_of(name))
            logs[subpath_of(name)] = await asyncio.to_thread(as_log, data, sidecar)
        else:
            file = {"type": "turnback-file", "name": name, "data": base64.b64encode(data).decode()}
            logs[_FILES].append(file)
    try:
        for subpath, records in logs.items():
            place = base | {"subpath": subpath} if subpath else base
            if missing := _missing(records, await store.load(place) or []):
                await store.append(place, missing)
    except Exception as error:  # the store is someone else's code
        raise Failure(f"The store failed: {error!r}. Push again to send the rest.") from error
    return base["project_key"]


async def pull(
    catalog: Catalog, session: str, factory: str, key: str | None, cwd: str | None
) -> Branch:
    store = await _open_store(factory)
    base = {"project_key": key or await _project_key(cwd or os.getcwd()), "session_id": session}
    try:
        main = await store.load(base)
        parts = {TRANSCRIPT: to_lines(main or [])}
        try:
            subpaths = await store.list_subkeys(base) if main else []
        except (AttributeError, NotImplementedError):  # an optional part of the protocol
            subpaths = []
        for subpath in sorted({*subpaths, _FILES}):
            records = await store.load(base | {"subpath": subpath}) or []
            if subpath == _FILES:
                parts |= {
                    r["name"]: base64.b64decode(r["data"])
                    for r in records
                    if r["name"] != TRANSCRIPT
                }
            else:
                parts[part_of(subpath)] = to_lines(records)
    except Exception as error:
        raise Failure(f"The store failed: {error!r}. Nothing was written.") from error
    if not main:
        raise Refusal(
            f"The store has no session {session} under the key {base['project_key']}. "
            "Give the whole id, and the key that the push printed."
        )
    return await _take_in(catalog, Package("pulled", session, with_sidecars(parts)), cwd)


def _package_of(branch: Branch) -> Package:
    if not branch.file:
        raise Refusal("This fork has had no prompt yet, so there is nothing to send.")
    return gather(Path(branch.file))


def _missing(records: list[Json], stored: list[Json]) -> list[Json]:
    def identity(record: Json) -> str:
        return str(record.get("uuid") or sorted(record.items(), key=lambda item: item[0]))

    seen = Counter(map(identity, stored))
    missing = []
    for record in records:
        seen[identity(record)] -= 1
        if seen[identity(record)] < 0:
            missing.append(record)
    return missing


async def _project_key(directory: str) -> str:
    await load_sdk()
    from turnback.engine.agent.sessions import project_key_for_directory

    return project_key_for_directory(directory)


async def _open_store(factory: str) -> Any:
    module, _, name = factory.partition(":")
    if not module or not name:
        raise BadRequest(f"Name the store as module:factory, not {factory!r}.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        store = getattr(await asyncio.to_thread(importlib.import_module, module), name)()
        return await store if inspect.isawaitable(store) else store
    except Exception as error:
        raise Failure(
            f"Could not make a store from {factory}: {error!r}. Check the name and PYTHONPATH."
        ) from error


async def _take_in(catalog: Catalog, package: Package, cwd: str | None) -> Branch:
    require_safe(package)
    if package.session in catalog.branches:
        raise Refusal(f"The session {package.session} is here already. Nothing was written.")
    outline: Outline = await asyncio.to_thread(
        outline_of_bytes, package.parts[TRANSCRIPT], package.session
    )
    if not outline.turns:
        raise Refusal("Its transcript holds no turn. Nothing was written.")
    if cwd and not os.path.isdir(cwd):
        raise Refusal(f"There is no directory {cwd}. Name the one that holds the project here.")
    home = os.path.realpath(cwd) if cwd else outline.cwd
    package = package._replace(project=await _project_key(home or os.getcwd()))
    if home != outline.cwd:  # a fork record is how turnback gives one session another directory
        imported = len(outline.path_to(outline.live))
        save_fork(catalog.folders.data, Fork(package.session, "", "", imported, home, time.time()))
    await asyncio.to_thread(lay_out, package, catalog.folders.claude)
    await catalog.refresh()
    return catalog.find(package.session)
