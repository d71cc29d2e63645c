"""The model and the permission mode that a person chose for a branch."""

from msgspec.structs import replace

from turnback.engine.agent.contract import Vitals
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.claude.settings import known_mode
from turnback.storage.config import PermissionMode, RunSettings
from turnback.storage.conversations import recall, remember
from turnback.storage.snapshots.turn_log import read_logs
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.tail import saved_cost

_NARROWEST_FIRST = ("plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions")


def settings_for(catalog: Catalog, session: str) -> RunSettings:
    """The config's, with what was chosen for this session in their place."""
    chosen, settings = recall(catalog.folders.data, session), catalog.config.run
    return replace(
        settings,
        model=chosen.model or settings.model,
        permission_mode=chosen.mode or settings.permission_mode,
    )


async def settings_as_last_seen(catalog: Catalog, branch: Branch) -> RunSettings:
    """The session's, in the mode that the hooks last saw it in, but at most `acceptEdits`."""
    settings = await reading(settings_for, catalog, branch.session)
    mode = await reading(_last_seen_mode, catalog, await load_history(catalog, branch))
    if mode is None:
        return settings
    capped: PermissionMode = mode if is_narrower(mode, "acceptEdits") else "acceptEdits"
    return replace(settings, permission_mode=capped)


def _last_seen_mode(catalog: Catalog, history: History) -> PermissionMode | None:
    for turn in reversed(history.own):
        for seen in reversed(read_logs(catalog.folders.data, turn.as_run.prompt_ids)):
            if seen.permission_mode:
                return known_mode(seen.permission_mode)
    return None


def keep_settings(catalog: Catalog, session: str, settings: RunSettings) -> None:
    """For settings that a person saw and sent. One that is only the config's is no choice."""
    usual = settings_for(catalog, session)
    model, mode = settings.model, settings.permission_mode
    remember(
        catalog.folders.data,
        session,
        model=model if model != usual.model else None,
        mode=mode if mode != usual.permission_mode else None,
    )


def keep_from_flags(catalog: Catalog, session: str, settings: RunSettings) -> None:
    """A mode on a command line is for that command. It can narrow the branch's, and no more."""
    kept, mode = recall(catalog.folders.data, session).mode, settings.permission_mode
    narrows = kept and mode and is_narrower(mode, kept)
    keep_settings(catalog, session, replace(settings, permission_mode=mode if narrows else None))


def last_vitals(catalog: Catalog, session: str) -> Vitals:
    """What is known of a session before any client has connected to it."""
    branch = catalog.branches.get(session)
    if not (branch and branch.file):
        return Vitals()
    return Vitals(cost=saved_cost(branch.file))


def is_narrower(mode: PermissionMode, other: PermissionMode) -> bool:
    return _NARROWEST_FIRST.index(mode) < _NARROWEST_FIRST.index(other)
