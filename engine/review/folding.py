"""Which commit each uncommitted hunk belongs to, and the plan that puts it there.

1. The commit that a comment was on, for all that the answering turn wrote.
2. Else the one commit of this git branch that wrote the lines which it changes.
3. Else none, until the person chooses one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.review.git_branch import GitBranch
from turnback.engine.review.line_commits import LineCommits, line_commits
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked, ReviewedFile
from turnback.engine.review.rewriting import Fold, Rewriting, plan_fold
from turnback.engine.review.threads import commits_by_turn
from turnback.storage.errors import Refusal
from turnback.storage.text.diff import Diff, diff_of
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.picked_lines import OLD
from turnback.storage.threads import reading
from turnback.storage.workspace.plan import Plan

_CHOSEN = "you chose that"


class Destination(NamedTuple):
    commit: str  # empty for none
    why: str  # a phrase, in which "it" is the hunk


class Placement(NamedTuple):
    path: str
    hunk: str
    picked: Picked
    to: Destination


@dataclass
class Folding:
    """Hunks on top of HEAD, each with where it goes."""

    review: Review  # that has those hunks
    branch: GitBranch
    placements: list[Placement]
    in_files: Plan | None = None  # for a rejection, what first takes the lines out of the files

    @property
    def left(self) -> list[Placement]:
        """Those that go nowhere."""
        return [one for one in self.placements if not one.to.commit]

    def send(self, at: int, commit: str) -> None:
        """Overrules the rules for one placement. With no commit, it stays uncommitted."""
        self.placements[at] = self.placements[at]._replace(to=Destination(commit, _CHOSEN))
        self.take_moves_along()

    def send_all(self, commit: str) -> None:
        chosen = Destination(commit, _CHOSEN)
        self.placements = [one._replace(to=chosen) for one in self.placements]

    def diff(self, one: Placement) -> Diff:
        """What a placement changes, which is less than its hunk if only part of that is kept."""
        file = self.review.files[one.path]
        if one.picked == file.pick([one.hunk]):
            return file.whole._replace(hunks=[file.hunks[one.hunk]])
        return diff_of(file.store, file.change._replace(after=file.state_with(one.picked)))

    def take_moves_along(self) -> None:
        """No part of a moved file can be committed without its move."""
        for at, one in enumerate(self.placements):
            if one.hunk == self.review.files[one.path].move_id and not one.to.commit:
                targets = {other.to.commit for other in self.placements if other.path == one.path}
                if first := next((name for name in self.branch.by_name if name in targets), ""):
                    why = "a move goes with its file's lines"
                    self.placements[at] = one._replace(to=Destination(first, why))

    async def plan(self) -> Rewriting:
        """Refuses if no hunk has a commit to go to, or if one cannot go there."""
        if not (folds := list(self._folds())):
            raise Refusal("No hunk has a commit to go to.")
        rewriting = await plan_fold(self.review, folds)
        if self.in_files:
            rewriting = rewriting._replace(plan=_after_files(self.in_files, rewriting.plan))
        return await for_its_sessions(rewriting, self.branch)

    def _folds(self) -> Iterator[Fold]:
        for name in self.branch.by_name:
            picked: dict[str, Picked] = {}
            for one in (one for one in self.placements if one.to.commit == name):
                picked[one.path] = picked.get(one.path, Picked()).plus(one.picked)
            if picked:
                yield Fold(name, picked)


async def place_hunks(review: Review, branch: GitBranch, picked: Mapping[str, Picked]) -> Folding:
    """By the three rules. `review` is of what is uncommitted."""
    if not picked:
        raise Refusal("Nothing is kept yet. Keep the uncommitted hunks that should be folded.")
    await review.find_writers(picked)
    answered = await commits_by_turn(review)
    files = [review.files[path] for path in picked]
    blames = await reading(line_commits, branch.root, branch.commits, files)
    placements = []
    for file in files:
        for hunk, part in _parts(file, picked[file.path]):
            turns = _turns_of(review, file, hunk, part)
            asked = {commit for turn in turns for commit in answered.get(turn, ())}
            to = _destination(hunk, part, blames[file.path], asked & branch.by_name.keys())
            placements.append(Placement(file.path, hunk.id, part, to))
    folding = Folding(review, branch, placements)
    folding.take_moves_along()
    return folding


async def for_its_sessions(rewriting: Rewriting, branch: GitBranch) -> Rewriting:
    """So that a redo finds it from each session whose commits it replaces."""
    plan, names = rewriting.plan, list(branch.by_name)
    if not plan.rewrite:
        return rewriting
    sessions = await branch.sessions_of(names[names.index(plan.rewrite.oldest) :])
    everyone = tuple(dict.fromkeys([*plan.branches, *sessions]))
    return rewriting._replace(plan=replace(plan, branches=everyone))


def _parts(file: ReviewedFile, picked: Picked) -> Iterator[tuple[Hunk, Picked]]:
    """The hunks with something picked, each with that part. A move is always among them."""
    for hunk in file.hunks.values():
        whole = file.pick([hunk.id])
        part = Picked(whole.lines & picked.lines, whole.wholes & picked.wholes)
        if any(part) or hunk.is_move:
            yield hunk, whole if hunk.is_move else part


def _turns_of(review: Review, file: ReviewedFile, hunk: Hunk, part: Picked) -> set[tuple[str, int]]:
    """The sessions and turn numbers that wrote that part of a hunk."""
    found = review.writers[file.path]
    writers = [found.lines[line] for line in part.lines] or found.of(hunk)
    return {(writer.id, writer.turn) for writer in writers if writer.id and writer.turn}


def _destination(hunk: Hunk, part: Picked, blame: LineCommits, asked: set[str]) -> Destination:
    """`asked` are the commits with the comments that the hunk's turns answered."""
    if len(asked) == 1:
        return Destination(next(iter(asked)), "it answers a comment on that commit")
    by_lines = _by_lines(hunk, part, blame)
    if by_lines.commit or not asked:
        return by_lines
    if len(here := asked.intersection(blame.of_file)) == 1:
        return Destination(here.pop(), "it answers a comment on that commit, which has this file")
    return Destination("", f"its turn answered comments on {len(asked)} commits")


def _by_lines(hunk: Hunk, part: Picked, blame: LineCommits) -> Destination:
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
    who = f"{len(commits)} commits" if commits else "no one commit"
    return Destination("", f"{who} of this git branch {did}")


def _after_files(in_files: Plan, in_git: Plan) -> Plan:
    """One plan that first writes the files, and then changes the commits."""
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
    return both.telling(*in_git.notices)


def emptied_by(rewriting: Rewriting, branch: GitBranch) -> Sequence[str]:
    """The labels of the commits that a fold leaves with nothing, so that they go."""
    rewrite, names = rewriting.plan.rewrite, list(branch.by_name)
    staying = {step.commit.name for step in rewriting.steps}
    replaced = names[names.index(rewrite.oldest) :] if rewrite else []
    return [branch.by_name[name].label for name in replaced if name not in staying]
