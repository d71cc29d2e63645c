"""The files that are on disk."""

from turnback.engine.recording.looks import Looker, private_folders
from turnback.engine.recording.stopped_turns import end_stopped_turns
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.capture.walk import NoSnapshot, take_snapshot
from turnback.storage.errors import Refusal
from turnback.storage.progress import Progress, unwatched
from turnback.storage.workspace.directory import Workspace


def snapshot_now(catalog: Catalog, workspace: Workspace, progress: Progress = unwatched) -> str:
    """Takes a snapshot of a workspace as it is on disk, and returns its name.

    Refuses, with the reason, if the config has a mistake or no whole snapshot can be taken.
    """
    if mistake := catalog.why_no_snapshots:
        raise Refusal(
            f"{mistake}\nThis needs a snapshot, and none is taken until the config is fixed."
        )
    limits, private = catalog.config.snapshots.limits, private_folders(catalog.folders)
    try:
        with workspace.lock("snapshot"):
            return take_snapshot(workspace, limits, private, progress)
    except NoSnapshot as error:
        raise Refusal(f"This needs a snapshot of {workspace.root}, but {error}.") from error


def catch_up(catalog: Catalog, workspace: Workspace) -> None:
    """Takes the last snapshot for a workspace's turns that were stopped before their end hook.

    It has to come before their records are read or any file changes, or their work is not seen.
    """
    if not catalog.why_no_snapshots:
        end_stopped_turns(Looker(catalog.folders, catalog.config.snapshots.limits), workspace)
