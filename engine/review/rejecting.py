"""A plan that takes hunks or lines of a review out of the files."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from turnback.engine.files.versions.writer import YOU, Writer
from turnback.engine.operations.doubts import present_doubts
from turnback.engine.operations.whole_moves import with_whole_moves
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import ANY_MODE, Change, State, is_folder
from turnback.storage.strings import some
from turnback.storage.text.lines import are_files
from turnback.storage.text.moves import Move
from turnback.storage.text.picked_lines import NEW, Line, lines_of, without_lines
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner


async def plan_reject(
    review: Review,
    hunks: Mapping[str, Collection[str]],
    only: Collection[Line],
    choice: Choice,
    moved: Mapping[str, str] | None = None,
) -> Plan:
    """Plans to take these hunks, given by path, or `only` some of their lines, out of the files.

    What goes is what is shown: of a hunk that changed since it was kept, only that change.
    Rejecting a move takes the file back to its old path, with those of its changes that stay.
    `moved` has today's paths for the files of a commit that were moved later.
    """
    if any("" in names for names in hunks.values()):
        raise Refusal("That file is too large to review here, so it cannot be rejected.")
    await review.find_writers(hunks)
    paths_today = moved or {}

    def build(choice: Choice) -> Plan:
        """Plans the writes for one choice about conflicts, and warns of lines that may be yours."""
        workspace = review.workspace
        all_writers: list[Writer] = []
        your_paths = []
        planner = Planner(workspace, choice, Journal(workspace))
        for path, names in hunks.items():
            file = review.files[path]
            lines = _rejected_lines(file, names, only)
            for change in _rejecting_changes(review, file, names, lines):
                planner.add(change._replace(path=paths_today.get(change.path, change.path)))
            writers = _writers_losing_lines(review, file, names, lines)
            all_writers += writers
            if any(writer.by != "agent" for writer in writers):
                your_paths.append(path)
        if your_paths:
            planner.notices.append(Kind.YOUR_LINES.about(*your_paths))
        planner.notices += present_doubts(review.catalog, workspace)
        title = f"reject {'lines' if only else 'changes'} of {some(list(hunks))}"
        plan = planner.finish("reject", title, review.sessions_for(all_writers))
        return replace(plan, picked=True, unstages=True, sources=review.found.sources)

    files = (review.files[path] for path in hunks)
    moves = [Move(file.moved_from, file.path) for file in files if file.move_id in hunks[file.path]]
    return await with_whole_moves(review.workspace, lambda c: reading(build, c), moves, choice)


def left_of(
    review: Review, file: ReviewedFile, names: Collection[str], only: Collection[Line]
) -> State | None:
    """Returns what is left of a reviewed file once these hunks, or `only` these lines, are gone.

    `names` are the ids of the rejected hunks, and an empty `only` means all of their lines. The
    file's writers must have been found.
    """
    of_content = [name for name in names if name != file.move_id]
    if not of_content:
        return file.change.after
    return _as_before_deletion(
        review, file, _content_without(file, of_content, _rejected_lines(file, names, only))
    )


def _rejected_lines(
    file: ReviewedFile, names: Collection[str], only: Collection[Line]
) -> set[Line]:
    """Returns the lines that a rejection covers, as the review shows them.

    They are `only`, if the person picked lines, and otherwise all lines of the hunks with these
    ids.
    """
    if only:
        return set(only)
    return set(lines_of(edit for h in file.shown.hunks if h.id in names for edit in h.edits))


def _rejecting_changes(
    review: Review, file: ReviewedFile, names: Collection[str], lines: set[Line]
) -> list[Change]:
    """Returns the writes that take these hunks, or only these lines, out of one file.

    A rejected move takes two: the new path is deleted, and the old one is written.
    """
    now = review.store.save(file.change.after)
    left = review.store.save(left_of(review, file, names, lines))
    if file.move_id in names:
        source = file.moved_from
        return [Change(file.path, now, None), Change(source, _folder_at(review, source), left)]
    return [Change(file.path, now or _folder_at(review, file.path), left)]


def _folder_at(review: Review, path: str) -> State | None:
    """Returns the folder that has taken a deleted file's path, if any, so a plan expects it."""
    there = review.workspace.observe(path, keep=False)
    return there if is_folder(there) else None


def _content_without(file: ReviewedFile, names: Collection[str], lines: set[Line]) -> State | None:
    """Builds a file without the rejected lines, and with its old mode if that hunk is named.

    A change that has no lines, such as a binary file's, is reverted whole.
    """
    change, edits = file.shown_change, [edit for hunk in file.shown.hunks for edit in hunk.edits]
    if not edits:
        return change.before
    state = without_lines(file.store, change, lines, edits)
    if state and change.before and change.after:
        mode_goes = any(not file.hunks[name].edits for name in names)
        state = state._replace(mode=(change.before if mode_goes else change.after).mode)
    return state


def _as_before_deletion(review: Review, file: ReviewedFile, state: State | None) -> State | None:
    """Gives a deleted file that comes back the permissions and line ends that it last had.

    git knows neither, but a record may. The state of any other file is returned as it is.
    """
    held = review.writers[file.path].last_held
    if file.change.after or not (state and held and are_files(state, held)):
        return state
    if held.mode == ANY_MODE:
        return state
    if _text_with_lf(review.store, state) == _text_with_lf(review.store, held):
        return held
    return state._replace(mode=held.mode)


def _text_with_lf(store: Scratch, state: State) -> bytes:
    """Returns a file's bytes with LF for CRLF, to compare texts. Empty if the store lacks them."""
    return store.get(state.blob).replace(b"\r\n", b"\n") if store.has(state.blob) else b""


def _writers_losing_lines(
    review: Review, file: ReviewedFile, names: Collection[str], lines: set[Line]
) -> list[Writer]:
    """Lists whose work a rejection takes out, so that the person is asked if it may be theirs.

    These are the writers of the added lines. Bringing back a removed line loses nobody's text, so
    the hunks' other writers count only if no added line goes.
    """
    writers = review.writers[file.path].lines
    adders = [writers.get((side, at), YOU) for side, at in lines if side == NEW]
    return adders or [writer for name in names for writer in review.writers_of(file.path, name)]
