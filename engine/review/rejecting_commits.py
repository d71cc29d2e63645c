"""Rejecting hunks that are committed, so that they leave the git branch as well as the files.

The opposite of the rejected lines is worked out as a change to HEAD, and that is folded.
"""

from collections.abc import Collection
from typing import NamedTuple

from turnback.engine.review.folding import Destination, Folding, Placement
from turnback.engine.review.git_branch import GitBranch
from turnback.engine.review.line_commits import LineCommits, line_commits
from turnback.engine.review.rejecting import left_of, plan_reject
from turnback.engine.review.review import Review, read_review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.since_commit import Uncommitted
from turnback.storage.errors import Refusal
from turnback.storage.git.state import entries_of
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.strings import some
from turnback.storage.text import staged_drafts
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.lines import Texts, are_files
from turnback.storage.text.merge import merge
from turnback.storage.text.picked_lines import OLD, Line, lines_of
from turnback.storage.threads import reading
from turnback.storage.workspace.plan import NO_CHOICE, Plan
from turnback.storage.workspace.review_notes import Notes


class _InHead(NamedTuple):
    """What a rejection does to HEAD's version of a file."""

    change: Change
    moved_from: str  # HEAD's path, if the file goes back to another


async def place_rejection(
    review: Review, branch: GitBranch, path: str, names: Collection[str], only: Collection[Line]
) -> Folding | None:
    """`review` is of one commit, or of all as one. None if nothing of those hunks is committed."""
    await review.find_writers([path])
    file = review.files[path]
    in_head = await reading(_in_head, review, branch, file, names, only)
    if not in_head:
        return None
    moved = {path: branch.path_at_head(review.commit.name, path)} if review.commit else {}
    in_files = await plan_reject(review, {path: names}, only, NO_CHOICE, moved)
    _require_clean(in_files)
    uncommitted = await read_review(review.catalog, review.workspace)
    if uncommitted.head != branch.head:
        raise Refusal("Someone has committed meanwhile. Look at it again.")
    opposite = await reading(_review_of, uncommitted, review.store, in_head)
    placements = await reading(_placed, opposite, in_head.change.path, branch, review)
    return Folding(opposite, branch, placements, in_files)


def _require_clean(in_files: Plan) -> None:
    if in_files.conflicts:
        raise Refusal(
            f"Later work in {some(in_files.conflicts)} lies on those lines or beside them. "
            "Reject them where all commits are shown as one."
        )
    if in_files.uncovered:
        raise Refusal(" ".join(["Those lines cannot leave the files.", *in_files.uncovered]))


def _in_head(
    review: Review,
    branch: GitBranch,
    file: ReviewedFile,
    names: Collection[str],
    only: Collection[Line],
) -> _InHead | None:
    path, held = _at_head(review, branch, file)
    if held:
        review.store.put(branch.store.get(held.blob))
    left = left_of(review, file, names, only)
    if review.commit:
        after = _merged_on(held, file, left, review.commit.label)
    else:
        after = _less_what_is_committed(held, file, left)
    target = file.moved_from if file.move_id in names and held else path
    if target == path and same(held, after):
        return None
    return _InHead(Change(target, held, after), path if target != path else "")


def _at_head(review: Review, branch: GitBranch, file: ReviewedFile) -> tuple[str, State | None]:
    """The path that HEAD has a reviewed file under, and what it holds there."""
    if review.commit:
        paths = [branch.path_at_head(review.commit.name, file.path)]
    else:
        paths = [file.path, file.moved_from or file.path]  # its move may be uncommitted
    (found,) = branch.files_of([entries_of(branch.root, branch.head, paths)], {paths[-1]: paths[0]})
    path = next((path for path in paths if path in found), paths[0])
    return path, found.get(path)


def _merged_on(
    held: State | None, file: ReviewedFile, left: State | None, label: str
) -> State | None:
    """HEAD's version, with a change to an older commit's."""
    merged = merge(file.store, held, file.change.after, left)
    is_gone_already = left != file.change.after and same(merged.state, held)
    if merged.overlaps or (merged.conflict and not merged.by_lines) or is_gone_already:
        raise Refusal(
            f"A commit after {label} has changed that again. "
            "Reject it there first, or where all commits are shown as one."
        )
    return merged.state


def _less_what_is_committed(
    held: State | None, file: ReviewedFile, left: State | None
) -> State | None:
    """HEAD's version, less what it has of a change that is rejected on the disk.

    HEAD lies between the base and the disk as the index lies between HEAD and the disk.
    """
    _, base, now = file.change
    if same(held, base):
        return held
    texts = Texts.read(file.store, base, held, now, left) if are_files(held, now, left) else None
    if not (held and now and left):
        return left if not (now and left) else held
    mode = held.mode if left.mode == now.mode else left.mode
    if left.blob == now.blob:
        return held._replace(mode=mode)
    if texts is None or same(held, now):
        return left._replace(mode=mode)
    return State("file", mode, texts.save(file.store, staged_drafts.after_rejection(*texts.lines)))


def _review_of(uncommitted: Review, store: Scratch, in_head: _InHead) -> Review:
    """The uncommitted work, but for that one file, which has only the opposite of the rejection.

    The others are there so that they are guarded while hooks run.
    """
    change, found = in_head.change, uncommitted.found
    for state in filter(None, (change.before, change.after)):
        uncommitted.store.put(store.get(state.blob))
    own = {change.path, in_head.moved_from} - {""}
    others = [c for c in found.changes if own.isdisjoint([c.path, found.sources.get(c.path)])]
    sources = {c.path: found.sources[c.path] for c in others if c.path in found.sources}
    sources |= {change.path: in_head.moved_from} if in_head.moved_from else {}
    opposite = Review(
        uncommitted.catalog,
        uncommitted.workspace,
        uncommitted.store,
        Uncommitted(found.base, [*others, change], sources),
        Notes(),
        git_branch=uncommitted.git_branch,
        head=uncommitted.head,
    )
    opposite.read_files()
    return opposite


def _placed(opposite: Review, path: str, branch: GitBranch, read: Review) -> list[Placement]:
    file = opposite.files[path]
    blame = line_commits(branch.root, branch.commits, [file])[path]

    def destination(hunk: Hunk) -> Destination:
        if read.commit:
            return Destination(read.commit.name, "you rejected it in that commit")
        return _by_blame(hunk, file, blame, branch)

    hunks = file.hunks.values()
    return [Placement(path, hunk.id, file.pick([hunk.id]), destination(hunk)) for hunk in hunks]


def _by_blame(hunk: Hunk, file: ReviewedFile, blame: LineCommits, branch: GitBranch) -> Destination:
    """Only the latest commit that made the change can give it up without a conflict."""
    if hunk.is_move:
        commits = [one.name for one in branch.commits if file.moved_from in one.moved_from]
    else:
        lines = (at for side, at in lines_of(hunk.edits) if side == OLD)
        commits = blame.writing(lines) or blame.removing(hunk.edits) or blame.of_file
    if not commits:
        return Destination("", "no commit of this git branch made that change")
    if len(commits) == 1:
        return Destination(commits[0], "that commit made the change")
    return Destination(commits[-1], f"that is the latest of {len(commits)} commits that made it")
