"""A plan that takes hunks or lines of a review out of the files."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from turnback.engine.operations.doubts import present_doubts
from turnback.engine.review.line_writers import YOU, Writer
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind
from turnback.storage.snapshots.state import Change, State
from turnback.storage.strings import some
from turnback.storage.text.picked_lines import Line, lines_of, without_lines
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner


async def plan_reject(
    review: Review, hunks: Mapping[str, Collection[str]], only: Collection[Line], choice: Choice
) -> Plan:
    """What goes is what is shown: of a hunk that changed since it was kept, only that change."""
    if any("" in names for names in hunks.values()):
        raise Refusal("That file is too large to review here, so it cannot be rejected.")
    await review.find_writers(hunks)

    def build() -> Plan:
        workspace, sessions, yours = review.workspace, list[str](), list[str]()
        planner = Planner(workspace, choice, Journal(workspace))
        for path, names in hunks.items():
            file = review.files[path]
            shown = [hunk for hunk in file.shown.hunks if hunk.id in names]
            lines = {*only} or {*lines_of(edit for hunk in shown for edit in hunk.edits)}
            sides = (file.change.after, _without(file, names, lines))
            planner.add(Change(path, *map(review.store.save, sides)))
            writers = _writers(review, file, names, lines)
            sessions += [writer.id for writer in writers if writer.id]
            yours += [path] * any(writer.by != "agent" for writer in writers)
        planner.notices += [Kind.YOUR_LINES.about(*yours)] if yours else []
        planner.notices += present_doubts(review.catalog, workspace)
        home = [] if sessions or not (branch := review.home) else [branch.id]
        title = f"reject {'lines' if only else 'changes'} of {some(list(hunks))}"
        return replace(
            planner.finish("reject", title, dict.fromkeys(sessions or home)), picked=True
        )

    return await reading(build)


def _without(file: ReviewedFile, names: Collection[str], lines: set[Line]) -> State | None:
    change, edits = file.shown_change, [edit for hunk in file.shown.hunks for edit in hunk.edits]
    if not edits:
        return change.before
    state = without_lines(file.store, change, lines, edits)
    if state and change.before and change.after:
        mode_goes = any(not file.hunks[name].edits for name in names)
        state = state._replace(mode=(change.before if mode_goes else change.after).mode)
    return state


def _writers(
    review: Review, file: ReviewedFile, names: Collection[str], lines: set[Line]
) -> list[Writer]:
    """To bring back a line loses nobody's text, so those count only where nothing else goes."""
    added = [review.writers[file.path].lines.get(line, YOU) for line in lines if line[0]]
    return added or [writer for name in names for writer in review.writers_of(file.path, name)]
