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


class _HeadChange(NamedTuple):
    """What a rejection does to HEAD's version of a file."""

    change: Change
    moved_from: str  # HEAD's path, if the file goes back to another


async def place_rejection(
    review: Review, branch: GitBranch, path: str, names: Collection[str], only: Collection[Line]
) -> Folding | None:
    """Prepares to reject committed hunks: from the file, and from the commits that made them.

    The result is a fold of the opposite change, to be previewed. `review` is of one commit, or of
    all as one. None means that nothing of these hunks is committed. `names` are the hunks' ids, and
    `only` is empty unless single lines were picked.
    """
    await review.find_writers([path])
    file = review.files[path]
    in_head = await reading(_rejection_in_head, review, branch, file, names, only)
    if not in_head:
        return None
    moved = {path: branch.path_at_head(review.commit.name, path)} if review.commit else {}
    in_files = await plan_reject(review, {path: names}, only, NO_CHOICE, moved)
    _require_clean(in_files)
    uncommitted = await read_review(review.catalog, review.workspace)
    if uncommitted.head != branch.head:
        raise Refusal("Someone has committed meanwhile. Review the commits again.")
    opposite = await reading(_review_of_opposite, uncommitted, review.store, in_head)
    placements = await reading(_placements, opposite, in_head.change.path, branch, review)
    return Folding(opposite, branch, placements, in_files)


def _require_clean(in_files: Plan) -> None:
    """Refuses a rejection of committed lines unless they can all leave the files cleanly."""
    if in_files.conflicts:
        raise Refusal(
            f"Later work in {some(in_files.conflicts)} changed those lines or lines next to them. "
            "Reject them in the row “all as one”."
        )
    if in_files.uncovered:
        raise Refusal(
            " ".join(
                [
                    "Those lines cannot be undone in your files, so nothing was rejected.",
                    *in_files.uncovered,
                ]
            )
        )


def _rejection_in_head(
    review: Review,
    branch: GitBranch,
    file: ReviewedFile,
    names: Collection[str],
    only: Collection[Line],
) -> _HeadChange | None:
    """Works out how rejecting these hunks or lines changes HEAD's version of the file.

    None if HEAD stays as it is, since nothing of what is rejected was committed.
    """
    path, held = _at_head(review, branch, file)
    if held:
        review.store.put(branch.store.get(held.blob))
    left = left_of(review, file, names, only)
    if review.commit:
        after = _head_after_commit_rejection(held, file, left, review.commit.label)
    else:
        after = _head_after_disk_rejection(held, file, left)
    if held and file.move_id in names and file.moved_from != path:
        return _HeadChange(Change(file.moved_from, held, after), moved_from=path)
    if same(held, after):
        return None
    return _HeadChange(Change(path, held, after), moved_from="")


def _at_head(review: Review, branch: GitBranch, file: ReviewedFile) -> tuple[str, State | None]:
    """Returns the path that HEAD has a reviewed file under, and what HEAD holds there."""
    if review.commit:
        paths = [branch.path_at_head(review.commit.name, file.path)]
    else:
        paths = [file.path, file.moved_from or file.path]  # its move may be uncommitted
    (found,) = branch.files_of([entries_of(branch.root, branch.head, paths)], {paths[-1]: paths[0]})
    path = next((path for path in paths if path in found), paths[0])
    return path, found.get(path)


def _head_after_commit_rejection(
    held: State | None, file: ReviewedFile, left: State | None, label: str
) -> State | None:
    """Merges a rejection in an older commit into `held`, which is HEAD's version of the file.

    `left` is the commit's version without the rejected lines. It refuses if a later commit changed
    those lines again.
    """
    merged = merge(file.store, held, file.change.after, left)
    is_gone_already = left != file.change.after and same(merged.state, held)
    if merged.overlaps or (merged.conflict and not merged.by_lines) or is_gone_already:
        raise Refusal(
            f"A commit after {label} changed those lines again. Reject them in that commit first, "
            "or in the row “all as one”."
        )
    return merged.state


def _head_after_disk_rejection(
    held: State | None, file: ReviewedFile, left: State | None
) -> State | None:
    """Returns HEAD's version of a file, `held`, less its share of a change rejected on the disk.

    `left` is the file on disk after the rejection. With all commits shown as one, the review runs
    from before the first commit to the disk. HEAD lies between the two, and may have all, some or
    none of the rejected change.
    """
    _, base, now = file.change
    if same(held, base):
        return held
    if not (now and left):  # the rejection creates or deletes the file
        return left
    if not held:
        return None
    mode = held.mode if left.mode == now.mode else left.mode
    return _without_rejected_content(file, held, now, left)._replace(mode=mode)


def _without_rejected_content(file: ReviewedFile, held: State, now: State, left: State) -> State:
    """Takes out of HEAD's content, `held`, what it has of the disk's change from `now` to `left`.

    That change is a rejection. A text loses the rejected lines, or its older version of them, by
    the same merge as a staged file does. Any other file becomes `left`.
    """
    base = file.change.before
    texts = Texts.read(file.store, base, held, now, left) if are_files(held, now, left) else None
    if left.blob == now.blob:
        return held
    if texts is None or same(held, now):
        return left
    content = staged_drafts.after_rejection(*texts.lines)
    return State("file", held.mode, texts.save(file.store, content))


def _review_of_opposite(uncommitted: Review, store: Scratch, in_head: _HeadChange) -> Review:
    """Makes a review in which the rejected file's only change is the opposite of what goes.

    That change can then be folded like any other. The rest of the uncommitted work is in the review
    too, so that it is guarded while git's hooks run.
    """
    change, found = in_head.change, uncommitted.found
    for state in filter(None, (change.before, change.after)):
        uncommitted.store.put(store.get(state.blob))
    own = {change.path, in_head.moved_from} - {""}
    others = [c for c in found.changes if own.isdisjoint([c.path, found.sources.get(c.path)])]
    sources = {c.path: found.sources[c.path] for c in others if c.path in found.sources}
    if in_head.moved_from:
        sources[change.path] = in_head.moved_from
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


def _placements(opposite: Review, path: str, branch: GitBranch, shown: Review) -> list[Placement]:
    """Chooses a commit for each hunk that reverses a rejected change.

    That is the commit that `shown` is of. If it shows all commits as one, blame decides.
    """
    file = opposite.files[path]
    blame = line_commits(branch.root, branch.commits, [file])[path]

    def destination(hunk: Hunk) -> Destination:
        if shown.commit:
            return Destination(shown.commit.name, "you rejected it in that commit")
        return _destination_by_blame(hunk, file, blame, branch)

    hunks = file.hunks.values()
    return [Placement(path, hunk.id, file.pick([hunk.id]), destination(hunk)) for hunk in hunks]


def _destination_by_blame(
    hunk: Hunk, file: ReviewedFile, blame: LineCommits, branch: GitBranch
) -> Destination:
    """Finds the commit that made the change which a hunk reverses, to fold the hunk into.

    Of several, only the latest can give the change up without a conflict.
    """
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
