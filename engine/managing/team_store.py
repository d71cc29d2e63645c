"""Pushing sessions to any SDK `SessionStore`, and pulling them from it."""

import importlib
import inspect
import os
import sys
from typing import Any, NamedTuple

from turnback.engine.managing.export import package_of
from turnback.engine.managing.importing import project_key, take_in
from turnback.engine.managing.masked_package import masked_package
from turnback.engine.managing.masking import Masker, with_texts_changed
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.team_store_logs import (
    FILES,
    Logs,
    logs_of,
    missing_from,
    package_from,
)
from turnback.storage.errors import BadRequest, Failure, Refusal
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch

_EXPOSED = "The store still holds a secret from an earlier push. Only its owner can remove that."


class Pushed(NamedTuple):
    key: str  # the project key that it is under
    masked_values: int
    warnings: list[str]


async def push(branch: Branch, factory: str, key: str | None, *, mask: bool) -> Pushed:
    """Adds to a team's store the records of a session that it lacks. `factory` names the store."""
    store, package = await _open_store(factory), await reading(package_of, branch)
    base = {"project_key": key or package.project, "session_id": package.session}
    masker, is_exposed = Masker(), False
    if mask:
        package = await reading(masked_package, package, masker)
    logs = await reading(logs_of, package)
    try:
        for subpath, log in logs.items():
            place = base | {"subpath": subpath} if subpath else base
            as_sent = await store.load(place) or []
            stored = as_sent if subpath == FILES else await _masked_again(as_sent, masker)
            is_exposed |= stored != as_sent
            if missing := await reading(missing_from, stored, log, subpath):
                await store.append(place, missing)
    except Exception as error:  # the store is someone else's code
        raise Failure(f"The store failed: {error!r}. Push again to send the rest.") from error
    return Pushed(base["project_key"], len(masker.values), [_EXPOSED] if is_exposed else [])


async def pull(
    catalog: Catalog, session: str, factory: str, key: str | None, cwd: str | None
) -> Branch:
    """Fetches a session from a team's store and imports it, to go on in `cwd` if given."""
    store = await _open_store(factory)
    base = {"project_key": key or await project_key(cwd or os.getcwd()), "session_id": session}
    try:
        logs = await _load_logs(store, base)
        package = await reading(package_from, session, logs)
    except Exception as error:
        raise Failure(f"The store failed: {error!r}. Nothing was written.") from error
    if not logs:
        raise Refusal(
            f"The store has no session {session} under the key {base['project_key']}. "
            "Give the whole id, and the key that the push printed."
        )
    return await take_in(catalog, package, cwd)


async def _masked_again(records: list[Any], masker: Masker) -> list[Any]:
    """Masks the records that a store holds with the secrets known today, to compare them with ours.

    A record that was pushed before its secret was known is not one that the store lacks.
    """
    return await reading(with_texts_changed, records, masker.hide) if masker.values else records


async def _load_logs(store: Any, base: dict[str, str]) -> Logs:
    """Loads a session's transcript and its other logs from a store.

    Empty if it has no such session.
    """
    if not (transcript := await store.load(base)):
        return {}
    try:
        subpaths = await store.list_subkeys(base)
    except (AttributeError, NotImplementedError):  # an optional part of the protocol
        subpaths = []
    logs: Logs = {None: transcript}
    for subpath in sorted({*subpaths, FILES}):
        logs[subpath] = await store.load(base | {"subpath": subpath}) or []
    return logs


async def _open_store(factory: str) -> Any:
    """Imports and calls the user's `module:factory`, and returns the session store it makes."""
    module, _, name = factory.partition(":")
    if not module or not name:
        raise BadRequest(f"Name the store as module:factory, not {factory!r}.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        store = getattr(await reading(importlib.import_module, module), name)()
        return await store if inspect.isawaitable(store) else store
    except Exception as error:
        raise Failure(
            f"Could not make a store from {factory}: {error!r}. Check the name and PYTHONPATH."
        ) from error
