"""The rows of a plan that change git itself: HEAD, branches, tags, the stash and what is staged.

git's state is a flat table. To take a turn back is to give the keys that it changed their earlier
values. For a turn that ran `git switch -c fix && git commit && git tag v1`:

    key               before             after             the row
    HEAD              refs/heads/main    refs/heads/fix    switch back to main
    refs/heads/fix                       a1b2c3d           delete the branch fix
    refs/tags/v1                         a1b2c3d           delete the tag v1

The first two make one checkout, and go back together or not at all. Any other key is judged alone.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.records.repositories import GitChanges
from turnback.engine.operations.git_hindrances import LOST, Hindrances
from turnback.engine.operations.git_wording import describe
from turnback.engine.operations.stashes import is_all_back
from turnback.storage.capture.git_state import git_state_now
from turnback.storage.copies.refs import seen_refs
from turnback.storage.errors import Refusal
from turnback.storage.git.repository import operation_under_way
from turnback.storage.git.running import git
from turnback.storage.git.state import (
    BRANCH,
    STAGED,
    UPSTREAM,
    GitState,
    commit_at_head,
    is_ancestor,
    read_state,
    standing_of,
    stash_of,
)
from turnback.storage.git.writing import (
    INDEX,
    GitWrite,
    read_cells,
    revisions_between,
    writes_between,
)
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import count, one_line
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Operation
from turnback.storage.workspace.plan import Choice, Plan


class GitRows:
    """Works out what a plan could do to git. Turns are given to `take_back` newest first.

    The rows are always shown, and are applied only if the person's choice says so.
    """

    def __init__(self, workspace: Workspace, choice: Choice) -> None:
        """Begin a plan's changes to git with none. git is not read until a row needs it."""
        self.workspace, self.root, self.choice = workspace, workspace.root, choice
        self.notices: list[Notice] = []
        self._changed: GitState = {}  # the keys that the rows set; "" deletes one
        self._source = ""  # the repository that commits come from

    @cached_property
    def now(self) -> GitState:
        """git's state in the workspace before the plan, read once."""
        return git_state_now(self.workspace)

    @property
    def target(self) -> GitState:
        """git's state as it would be if all the rows so far were applied."""
        state = self.now | self._changed
        return {key: value for key, value in state.items() if value}

    @property
    def result(self) -> GitState:
        """git's state after the plan: unchanged, unless the person chose git's rows."""
        return self.target if self.choice.git else self.now

    @property
    def rows(self) -> list[str]:
        """What the plan could do to git, in words, for the preview."""
        return describe(self.now, self.target, back=not self._source) if self._changed else []

    def take_back(self, record: TurnRecord) -> bool:
        """Add the rows that undo what a turn did to git, and a notice for each part that must stay.

        Returns whether the files that git changed during the turn, as by a pull, should go back
        too. That needs a row which the person chose to apply, and if the turn moved HEAD, that HEAD
        can go back.
        """
        did = record.git
        state = self.target if did.after else {}
        if not state:
            return False
        wanted = _still_to_undo(did, state)
        taken = self._take_back_keys(did, state, wanted)
        if not (taken and self.choice.git):
            return False
        if did.unsure:
            self.notices.append(Kind.GIT_UNSURE.about(command=one_line(did.unsure, 60)))
        return _head_keys(did, wanted) <= taken

    def _take_back_keys(self, did: GitChanges, state: GitState, wanted: GitState) -> set[str]:
        """Plan to set keys of git's state back to before a turn, and return those that go back.

        `wanted` has those values, and `state` is git's after the rows so far. A key that cannot
        safely go back gets a notice instead. HEAD, its branch and what is staged describe one
        checkout, so they go together or stay.
        """
        hindrances = Hindrances(self.root, state, did.after, did.made, moving=wanted)
        heads = _head_keys(did, wanted)
        checkout = {k: v for k, v in wanted.items() if k in heads or k.startswith(STAGED)}
        others = [{key: wanted[key]} for key in sorted(wanted.keys() - checkout.keys())]
        taken = set[str]()
        for values in filter(None, [checkout, *others]):
            why = hindrances.why_not(values)
            if not why and values is checkout and not _is_as_left(did, state, values):
                why = "HEAD has moved since"
            if why:
                self.notices.append(_why_git_stays(describe(state, state | values), why))
            else:
                taken |= values.keys()
                self._changed |= values | _upstreams(did, state, values)
        return taken

    def spare_stashes(self, plan: Plan, records: Sequence[TurnRecord]) -> None:
        """Keep each stash that the rows would drop, unless all of the person's work in it is back.

        Call it last, with the plan for the files. `records` are of the plan's turns, oldest first.
        """
        if "stash" not in self._changed:
            return
        staying, target = stash_of(self.target), self.target
        spared = []
        for entry in (entry for entry in stash_of(self.now) if entry not in staying):
            commit, _, name = entry.partition(" ")
            if not is_all_back(self.workspace, commit, plan, target, records):
                spared.append(entry)
                self.notices.append(Kind.STASH_STAYS.about(name=name))
        self._changed["stash"] = "\n".join(spared + staying)

    def bring(self, source: str) -> None:
        """For an adopt, offer to fast-forward this repository to the commits of the fork's copy.

        If they cannot come, or the person does not want them, a notice says that they stay behind.
        """
        self._source = source
        theirs = read_state(source)
        made = self._commits_made_in(source, theirs)
        if not (made and self.now):
            return
        tip = commit_at_head(theirs)
        if tip in made and self._can_fast_forward(source, tip):
            head = self.now["HEAD"]
            self._changed[head if head.startswith(BRANCH) else "HEAD"] = tip
        if not (self._changed and self.choice.git):
            self.notices.append(Kind.COMMITS_STAY_BEHIND.about(commits=count(len(made), "commit")))

    def _commits_made_in(self, source: str, theirs: GitState) -> list[str]:
        """The commits that a fork's copy has made itself, and did not get from this repository."""
        held = [v for key, v in self.now.items() if key == "commit" or key.startswith(BRANCH)]
        held += (seen_refs(Path(source, ".git")) or {}).values()
        branches = (theirs[key] for key in theirs if key.startswith(BRANCH))
        tips = {commit_at_head(theirs), *branches} - {""}
        if not tips:
            return []
        listing = ["rev-list", "--ignore-missing", "--stdin"]
        return git(listing, source, revisions_between(tips, held)).stdout.decode().split()

    def _can_fast_forward(self, source: str, tip: str) -> bool:
        """Whether an adopt can move HEAD on to a fork's last commit.

        That commit must build on HEAD, the whole fork must be adopted, and no merge be under way.
        """
        if self.choice.picks or operation_under_way(self.root):
            return False
        ours = commit_at_head(self.now)
        return not ours or is_ancestor(source, ours, tip)

    def added_to(self, plan: Plan) -> Plan:
        """A copy of the plan with git's rows and notices, to show in its preview.

        The writes behind the rows are added only if the person chose to change git too.
        """
        plan = plan.with_notices(*self.notices)
        plan = replace(plan, git_rows=tuple(self.rows), standing=standing_of(self.result))
        if not (plan.git_rows and self.choice.git):
            return plan
        writes = writes_between(self.root, self.now, self.target, self._source)
        return replace(plan, git=tuple(writes), git_source=self._source)


def reversing_git(plan: Plan, operation: Operation, choice: Choice) -> Plan:
    """Add to the plan that reverses an operation the writes that take back its changes to git.

    They all go back together, or none. If none can, the plan gets a notice, or is refused if the
    operation changed nothing but git.
    """
    if not operation.git or not (cells := read_cells(plan.root)):
        return plan
    back = _values_to_restore(operation, cells, may_drop=not (choice.skip or plan.uncovered))
    writes = tuple(GitWrite(key, cells.get(key, ""), value) for key, value in back.items())
    if all(write.before == write.after for write in writes):
        return plan
    rows = describe(cells, cells | back, back=False) or ["put back what was staged"]
    hindrances = Hindrances(plan.root, cells, _left_by(operation), _commits_of(operation), back)
    if why := hindrances.why_not(back):
        if not operation.steps:
            raise Refusal(f"That cannot be undone, since {why}.")
        return plan.with_notices(Kind.GIT_STAYS.about(rows="; ".join(rows), why=why))
    return replace(plan, git_rows=tuple(rows), git=() if choice.git is False else writes)


def _left_by(operation: Operation) -> GitState:
    """The values that an operation wrote to git, which its reversal expects to find there."""
    return {write.key: write.after for write in operation.git}


def _values_to_restore(operation: Operation, cells: GitState, *, may_drop: bool) -> GitState:
    """The value that each key of git's state gets back when an operation is reversed.

    `cells` is git's state now, with the index. What was done since is spared: a file that the
    person has staged anew is left out, and their stashes stay. The operation's own stashes go only
    with `may_drop`.
    """
    left = _left_by(operation)
    back = {write.key: write.before for write in operation.git}
    if "stash" in back:
        back["stash"] = _stash_without(cells, left, back, may_drop=may_drop)
    restaged = {key for key in back if key.startswith(INDEX) and cells.get(key, "") != left[key]}
    return {key: value for key, value in back.items() if key not in restaged}


def _commits_of(operation: Operation) -> list[str]:
    """The commits that an operation made or brought, which stay if they are pushed or built on."""
    made = [one.commit for one in operation.commits]
    if not operation.traits.owns_new_tips:
        return made
    moved = (w for w in operation.git if w.before != w.after and not w.key.startswith(INDEX))
    return [*(write.after for write in moved), *made]


def _still_to_undo(did: GitChanges, state: GitState) -> GitState:
    """The earlier value of each key of git's state that a turn changed, and that is not back yet.

    A file that has been staged anew since is left out, and stashes that others made stay.
    """
    wanted = {}
    for key, value in did.before.items():
        now = state.get(key, "")
        is_restaged = key.startswith(STAGED) and now != did.after[key]
        if key == "commit" or value == now or is_restaged:
            continue
        if key == "stash":
            value = _stash_without(state, did.after, did.before, may_drop=True)
        if value != now:
            wanted[key] = value
    return wanted


def _head_keys(did: GitChanges, wanted: GitState) -> set[str]:
    """Those of the `wanted` keys that say where HEAD is, and so must go back together.

    They are HEAD itself, and the git branches that it was on before and after the turn.
    """
    return wanted.keys() & {"HEAD", did.end.get("HEAD"), did.before.get("HEAD")}


def _why_git_stays(rows: list[str], why: str) -> Notice:
    """The notice that says why these git rows cannot be applied.

    If git has lost the objects for them, the notice is of a kind that makes the undo count as
    partial.
    """
    kind = Kind.GIT_LOST if why == LOST else Kind.GIT_STAYS
    return kind.about(rows="; ".join(rows), why=why)


def _is_as_left(did: GitChanges, state: GitState, back: GitState) -> bool:
    """Whether HEAD can go back: it is where a turn left it, and would end where the turn found it.

    `back` has the values that git's `state` would get. If this is False, someone has committed or
    switched since, and HEAD, its branch and what is staged must stay.
    """
    left = commit_at_head(did.end)
    is_there = state["HEAD"] == did.end["HEAD"] and commit_at_head(state) == left
    return is_there and commit_at_head(state | back) == did.before.get("commit", left)


def _upstreams(did: GitChanges, state: GitState, back: GitState) -> GitState:
    """The upstream settings to change with the git branches that `back` deletes or restores.

    `back` has the values that refs get when a turn is undone. A deleted branch loses its upstream,
    and a restored one gets the upstream that it had when the turn began.
    """
    found = {}
    for key, commit in back.items():
        if key.startswith(BRANCH) and not (commit and key in state):
            upstream = UPSTREAM + key.removeprefix(BRANCH)
            found[upstream] = did.start.get(upstream, "") if commit else ""
    return found


def _stash_without(now: GitState, after: GitState, before: GitState, *, may_drop: bool) -> str:
    """The stash list as it is `now`, with the change from `before` to `after` taken back.

    Entries that others have pushed or dropped since stay so. Those that the change pushed go only
    with `may_drop`, since their files may not be back.
    """
    held, left, found = stash_of(now), stash_of(after), stash_of(before)
    newer = [e for e in held if e not in found and not (may_drop and e in left)]
    return "\n".join(newer + [entry for entry in found if entry in held or entry not in left])
