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
    """Records what a session's running command has written, so that the next review knows it.

    `turnback commit --mine` runs inside that command, before the hook that would record it.
    """
    if not catalog.why_no_snapshots:
        catch_up(catalog, workspace)
        looker = Looker(catalog.folders, catalog.config.snapshots.limits)
        look_at_running_commands(looker, workspace, session)


@contextmanager
def taking_turns(workspace: Workspace) -> Iterator[None]:
    """Holds the workspace's commit lock, so that agents who commit at once go one by one.

    Hold it from reading a review to committing, so that each agent sees the commit of the last.
    """
    with workspace.lock("commit"):
        yield


async def own_lines(review: Review, session: Branch, message: str | None) -> Series:
    """Drafts one commit of the lines that are surely a session's, for `commit --mine`.

    Its notices name the files that may hold more of the session's work. The review's writers must
    have been found.
    """
    history = await ProjectReader(review.catalog).of_branches(review.workspace, [session])
    left = await reading(_notices_of_doubtful_lines, review, history, session.id)
    try:
        drafts, notices = await reading(of_session, review, session.id, message)
    except Refusal as refusal:
        raise Refusal(" ".join([str(refusal), *texts(left)])) from refusal
    return Series(drafts, (*notices, *left))


def _notices_of_doubtful_lines(
    review: Review, history: ProjectHistory, session: str
) -> list[Notice]:
    """Names the files with lines that stay uncommitted, although they may be this session's.

    Either an unrecorded command may have written them, or another session ran at the same time.
    """
    unrecorded, contested = [], []
    for path in review.files:
        others = [writer for writer in review.writers_of_file(path) if writer.id != session]
        if review.has_blind_spot and YOU in others:
            unrecorded.append(path)
        if any(writer.by == "unsure" for writer in others) and history.turns_changing(path):
            contested.append(path)
    notices = []
    if unrecorded:
        notices.append(Kind.UNRECORDED_LINES_STAY.about(*unrecorded))
    if contested:
        notices.append(Kind.CONTESTED_LINES_STAY.about(*contested))
    return notices
