"""Which commit each uncommitted hunk belongs to, and the plan that puts it there.

A hunk goes by the first rule that fits:

1. To the commit that a comment was on, for all that the answering turn wrote.
2. To the one commit of this git branch that wrote the lines which it changes.
3. Nowhere, until the person chooses a commit.

Say that commit one wrote `a = 1`, and commit two wrote `b = 1` further down:

    a = 1 → a = 2, in answer to a comment on two     goes to two, by rule 1
    a = 1 → a = 2, unasked                           goes to one, by rule 2
    one hunk that changes both lines                 stays, by rule 3

Each target's hunks then become a `fixup!` commit, which `rewriting` squashes into it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.review.git_branch import GitBranch
from turnback.engine.review.line_commits import LineCommits, line_commits
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked, ReviewedFile, picked_together
from turnback.engine.review.rewriting import Fold, Rewriting, plan_fold
from turnback.engine.review.threads import TurnId, commits_by_turn
from turnback.storage.errors import Refusal
from turnback.storage.text.diff import Diff, diff_of
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.picked_lines import OLD
from turnback.storage.threads import reading
from turnback.storage.workspace.plan import Plan

_CHOSEN = "you chose that"


class Destination(NamedTuple):
    """The commit that a hunk is to be folded into, and the reason to show in the preview."""

    commit: str  # empty if the hunk stays uncommitted
    why: str  # a phrase, in which "it" is the hunk


class Placement(NamedTuple):
    """The picked part of one hunk, and where it goes."""

    path: str
    hunk: str
    picked: Picked
    to: Destination


@dataclass
class Folding:
    """A fold as it is previewed: hunks on top of HEAD, each with the commit that it goes to."""

    review: Review  # the review that has those hunks
    branch: GitBranch
    placements: list[Placement]
    in_files: Plan | None = None  # for a rejection, what first takes the lines out of the files

    @property
    def left(self) -> list[Placement]:
        """The placements that have no commit to go to, and so stay uncommitted."""
        return [one for one in self.placements if not one.to.commit]

    def send(self, at: int, commit: str) -> None:
        """Has the hunk at index `at` go to the commit that the person chose, or to none for ""."""
        self.placements[at] = self.placements[at]._replace(to=Destination(commit, _CHOSEN))
        self.take_moves_along()

    def send_all(self, commit: str) -> None:
        """Sends every hunk to one commit that the person chose, as `--into` does."""
        chosen = Destination(commit, _CHOSEN)
        self.placements = [one._replace(to=chosen) for one in self.placements]

    def diff(self, one: Placement) -> Diff:
        """Returns the diff to preview for one hunk of the fold, or for only its kept part."""
        file = self.review.files[one.path]
        if one.picked == file.pick([one.hunk]):
            return file.whole._replace(hunks=[file.hunks[one.hunk]])
        return diff_of(file.store, file.change._replace(after=file.state_with(one.picked)))

    def take_moves_along(self) -> None:
        """Gives a commit to each file move that has none: the oldest that gets lines of that file.

        No part of a moved file can be committed without its move.
        """
        for at, one in enumerate(self.placements):
            is_move = one.hunk == self.review.files[one.path].move_id
            if is_move and not one.to.commit and (oldest := self._oldest_target_of(one.path)):
                why = "a move goes with its file's lines"
                self.placements[at] = one._replace(to=Destination(oldest, why))

    def _oldest_target_of(self, path: str) -> str:
        """Returns the oldest commit that any hunk of a file goes to, or "" if none goes to any."""
        targets = {one.to.commit for one in self.placements if one.path == path}
        return next((name for name in self.branch.by_name if name in targets), "")

    async def plan(self) -> Rewriting:
        """Plans the rewriting that puts each hunk into its commit.

        It refuses if no hunk has a commit to go to, or if one cannot go there. When committed lines
        are rejected, the plan also takes them out of the working files.
        """
        if not (folds := list(self._folds())):
            raise Refusal("No hunk has a commit to be folded into.")
        rewriting = await plan_fold(self.review, folds)
        if self.in_files:
            rewriting = rewriting._replace(plan=_combined_plan(self.in_files, rewriting.plan))
        return await with_writing_sessions(rewriting, self.branch)

    def _folds(self) -> Iterator[Fold]:
        """Yields one fold for each commit that gets hunks, oldest first, with all that it gets."""
        for name in self.branch.by_name:
            parts = ((one.path, one.picked) for one in self.placements if one.to.commit == name)
            if picked := picked_together(parts):
                yield Fold(name, picked)


async def place_hunks(review: Review, branch: GitBranch, picked: Mapping[str, Picked]) -> Folding:
    """Proposes a commit of the git branch for each picked uncommitted hunk to be folded into.

    That is the commit whose comment the hunk answers, or else the one that wrote its lines.
    """
    if not picked:
        raise Refusal("Nothing is kept yet. Keep the uncommitted hunks that should be folded.")
    await review.find_writers(picked)
    answered = await commits_by_turn(review)
    files = [review.files[path] for path in picked]
    blames = await reading(line_commits, branch.root, branch.commits, files)
    placements = []
    for file in files:
        for hunk, part in _picked_hunks(file, picked[file.path]):
            turns = _turns_of(review, file, hunk, part)
            asked = {commit for turn in turns for commit in answered.get(turn, ())}
            to = _destination(hunk, part, blames[file.path], asked & branch.by_name.keys())
            placements.append(Placement(file.path, hunk.id, part, to))
    folding = Folding(review, branch, placements)
    folding.take_moves_along()
    return folding


async def with_writing_sessions(rewriting: Rewriting, branch: GitBranch) -> Rewriting:
    """Adds to a rewriting's plan every session that wrote a commit which it replaces.

    The operation can then be taken back from any of those sessions.
    """
    plan, names = rewriting.plan, list(branch.by_name)
    if not plan.rewrite:
        return rewriting
    sessions = await branch.sessions_of(names[names.index(plan.rewrite.oldest) :])
    everyone = tuple(dict.fromkeys([*plan.branches, *sessions]))
    return rewriting._replace(plan=replace(plan, branches=everyone))


def _picked_hunks(file: ReviewedFile, picked: Picked) -> Iterator[tuple[Hunk, Picked]]:
    """Yields each hunk of a file that has something picked, with the picked part.

    A move is always yielded, since no part of a moved file can be committed without it.
    """
    for hunk in file.hunks.values():
        whole = file.pick([hunk.id])
        part = Picked(whole.lines & picked.lines, whole.wholes & picked.wholes)
        if any(part) or hunk.is_move:
            yield hunk, whole if hunk.is_move else part


def _turns_of(review: Review, file: ReviewedFile, hunk: Hunk, part: Picked) -> set[TurnId]:
    """Returns the turns that wrote the picked part of a hunk, which may have answered comments."""
    found = review.writers[file.path]
    writers = [found.lines[line] for line in part.lines] or found.of(hunk)
    return {TurnId(writer.id, writer.turn) for writer in writers if writer.id and writer.turn}


def _destination(hunk: Hunk, part: Picked, blame: LineCommits, asked: set[str]) -> Destination:
    """Chooses the commit to fold a hunk into, with the reason to show.

    `asked` are the commits that had comments which the hunk's turns answered. A single such commit
    wins. Otherwise the hunk goes to the commit that wrote the lines it changes, and failing that to
    the only commit among `asked` that changed this file.
    """
    if len(asked) == 1:
        return Destination(next(iter(asked)), "it answers a comment on that commit")
    by_lines = _destination_by_lines(hunk, part, blame)
    if by_lines.commit or not asked:
        return by_lines
    if len(here := asked.intersection(blame.of_file)) == 1:
        return Destination(here.pop(), "it answers a comment on that commit, which has this file")
    return Destination("", f"its turn answered comments on {len(asked)} commits")


def _destination_by_lines(hunk: Hunk, part: Picked, blame: LineCommits) -> Destination:
    """Chooses the commit to fold a hunk into by blame, if exactly one commit fits.

    It must have written the lines that the hunk changes, or for a pure addition the lines around
    it. For a hunk with no lines, it must be the only commit that changed the file.
    """
    if hunk.is_move or not blame.of_file:
        what = "made this move" if hunk.is_move else "has this file"
        return Destination("", f"no commit of this git branch {what}")
    if not hunk.edits:
        commits, did = blame.of_file, "changed this file"
    elif changed := [at for side, at in part.lines if side == OLD]:
        commits, did = blame.writing(changed), "wrote the lines that it changes"
    else:
        commits, did = blame.around(hunk.edits), "wrote the lines around it"
    if len(commits) == 1:
        return Destination(commits[0], f"that commit {did}")
    who = f"{len(commits)} commits" if commits else "no single commit"
    return Destination("", f"{who} of this git branch {did}")


def _combined_plan(in_files: Plan, in_git: Plan) -> Plan:
    """Combines two plans into one that first writes the files, and then changes the commits.

    Rejecting a committed hunk needs both, and they must be applied and taken back together.
    """
    assert in_git.commits
    written = {step.path: step.after for step in in_files.steps}
    working = {path: written.get(path, state) for path, state in in_git.commits.working.items()}
    both = replace(
        in_files,
        kind="rewrite" if in_git.rewrite else in_files.kind,
        title=f"{in_files.title} in {in_git.title.partition(' into ')[2]}",
        commits=replace(in_git.commits, working=working),
        rewrite=in_git.rewrite,
        standing=in_git.standing,
    )
    return both.with_notices(*in_git.notices)


def emptied_by(rewriting: Rewriting, branch: GitBranch) -> Sequence[str]:
    """Returns the labels of the commits that a fold leaves empty, and that therefore go."""
    rewrite, names = rewriting.plan.rewrite, list(branch.by_name)
    staying = {step.commit.name for step in rewriting.steps}
    replaced = names[names.index(rewrite.oldest) :] if rewrite else []
    return [branch.by_name[name].label for name in replaced if name not in staying]
