"""What a session commits from its own shell: the lines that are surely its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from turnback.engine.files.now import catch_up
from turnback.engine.files.project_history import ProjectHistory, ProjectReader
from turnback.engine.files.versions.writer import YOU
from turnback.engine.recording.looks import Looker
from turnback.engine.recording.running_commands import look_at_running_commands
from turnback.engine.review.review import Review
from turnback.engine.review.series import Series, of_session
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, Notice, texts
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace


def record_so_far(catalog: Catalog, workspace: Workspace, session: str) -> None:
    """Makes what the session's running command has written known to a review that is read next."""
    if not catalog.why_no_snapshots:
        catch_up(catalog, workspace)
        looker = Looker(catalog.folders, catalog.config.snapshots.limits)
        look_at_running_commands(looker, workspace, session)


@contextmanager
def taking_turns(workspace: Workspace) -> Iterator[None]:
    """Hold this from reading a review to committing, so that each agent reads the last's commit."""
    with workspace.lock("commit"):
        yield


async def own_lines(review: Review, session: Branch) -> Series:
    """One commit of a session's lines. It names the files that may hold more of its work.

    The review's writers must have been found.
    """
    history = await ProjectReader(review.catalog).of_branches(review.workspace, [session])
    left = await reading(_perhaps_its_own, review, history, session.id)
    try:
        drafts, notices = await reading(of_session, review, session.id)
    except Refusal as refusal:
        raise Refusal(" ".join([str(refusal), *texts(left)])) from refusal
    return Series(drafts, (*notices, *left))


def _perhaps_its_own(review: Review, history: ProjectHistory, session: str) -> list[Notice]:
    """Of the lines that count as someone else's only for want of knowing better."""
    unrecorded, contested = [], []
    for path, file in review.files.items():
        others = [
            w for hunk in file.hunks for w in review.writers_of(path, hunk) if w.id != session
        ]
        if review.has_blind_spot and YOU in others:
            unrecorded.append(path)
        if any(writer.by == "unsure" for writer in others) and history.turns_changing(path):
            contested.append(path)
    kinds = {Kind.UNRECORDED_LINES_STAY: unrecorded, Kind.CONTESTED_LINES_STAY: contested}
    return [kind.about(*paths) for kind, paths in kinds.items() if paths]
