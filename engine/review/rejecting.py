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
from turnback.storage.snapshots.state import ANY_MODE, Change, State, is_folder
from turnback.storage.strings import some
from turnback.storage.text.lines import are_files
from turnback.storage.text.moves import Move
from turnback.storage.text.picked_lines import Line, lines_of, without_lines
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
    """What goes is what is shown: of a hunk that changed since it was kept, only that change.

    To reject a move takes the file back to its old path, with those of its changes that stay.
    `moved` has today's paths for the files of a commit that were moved later.
    """
    if any("" in names for names in hunks.values()):
        raise Refusal("That file is too large to review here, so it cannot be rejected.")
    await review.find_writers(hunks)

    def build(choice: Choice) -> Plan:
        workspace, all_writers, yours = review.workspace, list[Writer](), list[str]()
        planner = Planner(workspace, choice, Journal(workspace))
        for path, names in hunks.items():
            file = review.files[path]
            lines = _lines(file, names, only)
            for change in _changes(review, file, names, lines):
                planner.add(change._replace(path=(moved or {}).get(change.path, change.path)))
            writers = _writers(review, file, names, lines)
            all_writers += writers
            yours += [path] * any(writer.by != "agent" for writer in writers)
        planner.notices += [Kind.YOUR_LINES.about(*yours)] if yours else []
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
    """The file under review, less these hunks or only these lines. Its writers must be known."""
    of_content = [name for name in names if name != file.move_id]
    if not of_content:
        return file.change.after
    return _as_it_was(review, file, _without(file, of_content, _lines(file, names, only)))


def _lines(file: ReviewedFile, names: Collection[str], only: Collection[Line]) -> set[Line]:
    shown = [hunk for hunk in file.shown.hunks if hunk.id in names]
    return {*only} or {*lines_of(edit for hunk in shown for edit in hunk.edits)}


def _changes(
    review: Review, file: ReviewedFile, names: Collection[str], lines: set[Line]
) -> list[Change]:
    """The writes that take these hunks, or only these lines, out of one file."""
    now = review.store.save(file.change.after)
    left = review.store.save(left_of(review, file, names, lines))
    if file.move_id in names:
        source = file.moved_from
        return [Change(file.path, now, None), Change(source, _folder_at(review, source), left)]
    return [Change(file.path, now or _folder_at(review, file.path), left)]


def _folder_at(review: Review, path: str) -> State | None:
    """A folder may have taken the place of a file that is gone."""
    there = review.workspace.observe(path, keep=False)
    return there if is_folder(there) else None


def _without(file: ReviewedFile, names: Collection[str], lines: set[Line]) -> State | None:
    change, edits = file.shown_change, [edit for hunk in file.shown.hunks for edit in hunk.edits]
    if not edits:
        return change.before
    state = without_lines(file.store, change, lines, edits)
    if state and change.before and change.after:
        mode_goes = any(not file.hunks[name].edits for name in names)
        state = state._replace(mode=(change.before if mode_goes else change.after).mode)
    return state


def _as_it_was(review: Review, file: ReviewedFile, state: State | None) -> State | None:
    """Of a deleted file, git knows neither the permissions nor the line ends. A record may."""
    held = review.writers[file.path].last_held
    if (
        file.change.after
        or not (state and held and are_files(state, held))
        or held.mode == ANY_MODE
    ):
        return state
    ours, theirs = (
        review.store.get(s.blob) if review.store.has(s.blob) else b"" for s in (state, held)
    )
    is_same_text = ours.replace(b"\r\n", b"\n") == theirs.replace(b"\r\n", b"\n")
    return held if is_same_text else state._replace(mode=held.mode)


def _writers(
    review: Review, file: ReviewedFile, names: Collection[str], lines: set[Line]
) -> list[Writer]:
    """To bring back a line loses nobody's text, so those count only where nothing else goes."""
    added = [review.writers[file.path].lines.get(line, YOU) for line in lines if line[0]]
    return added or [writer for name in names for writer in review.writers_of(file.path, name)]
