"""The rows of a plan that change git itself, and the reasons for which one has to stay."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.records.repositories import GitChanges
from turnback.engine.operations.stashes import is_all_back
from turnback.storage.capture.git_state import git_state_now
from turnback.storage.copies.refs import seen_refs
from turnback.storage.errors import Refusal
from turnback.storage.git.repository import operation_under_way
from turnback.storage.git.running import git, git_says
from turnback.storage.git.state import (
    BRANCH,
    REFS,
    STAGED,
    TAG,
    UPSTREAM,
    GitState,
    Standing,
    commit_at_head,
    is_ancestor,
    read_state,
    standing_of,
    stash_of,
)
from turnback.storage.git.writing import (
    INDEX,
    GitWrite,
    commit_range,
    objects_lacking,
    read_cells,
    writes_between,
)
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import count, one_line, some
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Operation
from turnback.storage.workspace.plan import Choice, Plan

_LOST = "git no longer has what that needs"


class GitRows:
    """Takes turns newest first, and works out the state that git would be left in."""

    def __init__(self, workspace: Workspace, choice: Choice) -> None:
        self.workspace, self.root, self.choice = workspace, workspace.root, choice
        self.notices: list[Notice] = []
        self._changed: GitState = {}
        self._source = ""  # the repository that commits come from

    @cached_property
    def now(self) -> GitState:
        return git_state_now(self.workspace)

    @property
    def target(self) -> GitState:
        state = self.now | self._changed
        return {key: value for key, value in state.items() if value}

    @property
    def result(self) -> GitState:
        """As the plan leaves it."""
        return self.target if self.choice.git else self.now

    @property
    def rows(self) -> list[str]:
        return describe(self.now, self.target, back=not self._source) if self._changed else []

    def take_back(self, record: TurnRecord) -> bool:
        """Returns whether what git brought into the turn's files goes too."""
        did, state = record.git, self.target if record.git.after else {}
        wanted = self._wanted(record, state) if state else {}
        # These describe one checkout, so that none of them makes sense without the others.
        heads = wanted.keys() & {"HEAD", did.end.get("HEAD"), did.before.get("HEAD")}
        checkout = {k: v for k, v in wanted.items() if k in heads or k.startswith(STAGED)}
        others = [{key: wanted[key]} for key in sorted(wanted.keys() - checkout.keys())]
        taken = set[str]()
        for back in filter(None, [checkout, *others]):
            why = _hindrance(self.root, state, back, did.after, did.made, wanted)
            if not why and back is checkout and not _is_as_left(did, state, back):
                why = "HEAD has moved since"
            if why:
                kind, rows = Kind.GIT_LOST if why == _LOST else Kind.GIT_STAYS, state | back
                self.notices.append(kind.about(rows="; ".join(describe(state, rows)), why=why))
            else:
                taken |= back.keys()
                self._changed |= back | _upstreams(did, state, back)
        if taken and did.unsure and self.choice.git:
            self.notices.append(Kind.GIT_UNSURE.about(command=one_line(did.unsure, 60)))
        return bool(self.choice.git and taken) and heads <= taken

    def _wanted(self, record: TurnRecord, state: GitState) -> GitState:
        """What the turn changed and is not back yet, less what was staged anew since."""
        did = record.git
        wanted = {
            key: value
            for key, value in did.before.items()
            if key != "commit" and value != state.get(key, "")
            if not key.startswith(STAGED) or state.get(key, "") == did.after[key]
        }
        if "stash" in wanted:
            wanted["stash"] = _stash_without(state, did.after, did.before, may_drop=True)
        return {key: value for key, value in wanted.items() if value != state.get(key, "")}

    def spare_stashes(self, plan: Plan, records: Sequence[TurnRecord]) -> None:
        """Call it last, with the plan for the files. `records` are of its turns, oldest first."""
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
        """Offer the commits that a copy has made on top of this repository's HEAD."""
        self._source, theirs, ours = source, read_state(source), commit_at_head(self.now)
        tip = commit_at_head(theirs)
        held = [
            value for key, value in self.now.items() if key == "commit" or key.startswith(BRANCH)
        ]
        tips = {tip, *(theirs[key] for key in theirs if key.startswith(BRANCH))} - {""}
        held += (seen_refs(Path(source, ".git")) or {}).values()
        listing = ["rev-list", "--ignore-missing", "--stdin"]
        made = (
            git(listing, source, commit_range(tips, held)).stdout.decode().split() if tips else []
        )
        if not (made and self.now):
            return
        can_come = tip in made and not self.choice.picks and not operation_under_way(self.root)
        if can_come and (not ours or is_ancestor(source, ours, tip)):
            self._changed[self.now["HEAD"] if self.now["HEAD"].startswith(BRANCH) else "HEAD"] = tip
        if not (self._changed and self.choice.git):
            self.notices.append(Kind.COMMITS_STAY_BEHIND.about(commits=count(len(made), "commit")))

    def added_to(self, plan: Plan) -> Plan:
        plan = plan.telling(*self.notices)
        plan = replace(plan, git_rows=tuple(self.rows), standing=standing_of(self.result))
        if not (plan.git_rows and self.choice.git):
            return plan
        writes = writes_between(self.root, self.now, self.target, self._source)
        return replace(plan, git=tuple(writes), git_source=self._source)


def reversing_git(plan: Plan, operation: Operation, choice: Choice) -> Plan:
    """All of an operation's writes go back together, or none."""
    writes = [write.inverted() for write in operation.git]
    if not writes or not (cells := read_cells(plan.root)):
        return plan
    found = {w.key: w.before for w in writes}
    back = {w.key: w.after for w in writes}
    if "stash" in back:
        is_whole = not (choice.skip or plan.uncovered)
        back["stash"] = _stash_without(cells, found, back, may_drop=is_whole)
    for key in [key for key in back if key.startswith(INDEX) and cells.get(key, "") != found[key]]:
        del back[key]  # the person has staged something else there since
    if all(cells.get(key, "") == value for key, value in back.items()):
        return plan
    rows = describe(cells, cells | back, back=False) or ["put back what was staged"]
    brought = [w.before for w in writes if w.before != w.after and not w.key.startswith(INDEX)]
    made = brought if operation.traits.owns_new_tips else []
    made += [one.commit for one in operation.commits]
    if why := _hindrance(plan.root, cells, back, found, made, back):
        if not operation.steps:
            raise Refusal(f"That cannot be undone, since {why}.")
        return plan.telling(Kind.GIT_STAYS.about(rows="; ".join(rows), why=why))
    writes = [GitWrite(key, cells.get(key, ""), value) for key, value in back.items()]
    return replace(plan, git_rows=tuple(rows), git=() if choice.git is False else tuple(writes))


def describe(now: GitState, target: GitState, *, back: bool = True) -> list[str]:
    rows, staged, unstaged = list[str](), list[str](), list[str]()
    for key in sorted(key for key in {*now, *target} if now.get(key, "") != target.get(key, "")):
        name, value = _short(key), target.get(key, "")
        kind = "tag" if key.startswith(TAG) else "branch"
        if key == "HEAD" and not any(head.startswith(BRANCH) for head in (now[key], value)):
            rows.append(f"move HEAD {'back ' * back}to {value[:7]}")
        elif key == "HEAD":
            place = value.removeprefix(BRANCH) if value.startswith(BRANCH) else value[:7]
            rows.append(f"switch {'back ' * back}to {place}")
        elif key == target.get("HEAD") and not value:
            rows.append(f"undo the first commit of {name}")
        elif key.startswith(REFS) and not value:
            rows.append(f"delete the {kind} {name}")
        elif key.startswith(REFS) and not now.get(key):
            rows.append(f"restore the {kind} {name}")
        elif key.startswith(TAG):  # its value need not be a commit
            rows.append(f"move the tag {name} {'back' if back else 'again'}")
        elif key.startswith(BRANCH):
            rows.append(f"move {name} {'back ' * back}to {value[:7]}")
        elif key == "stash":
            rows += _stash_rows(stash_of(now), stash_of(target))
        elif key.startswith(STAGED):
            (staged if value else unstaged).append(key.removeprefix(STAGED))
    rows += [f"stage {some(staged)} again"] if staged else []
    return rows + ([f"unstage {some(unstaged)}"] if unstaged else [])


def other_branch_doubts(
    root: str, state: GitState, then: Standing | None, what: str
) -> list[Notice]:
    """A branch that was made since, from where the work was, only gives that work a new name."""
    now = standing_of(state)
    if not (then and now) or then.branch == now.branch:
        return []
    commit = then.commit or state.get(BRANCH + then.branch, "")
    is_new = now.branch not in then.others
    if is_new and commit and is_ancestor(root, commit, commit_at_head(state)):
        return []
    return [Kind.OTHER_GIT_BRANCH.about(what=what, then=then.branch, now=now.branch)]


def still_staged(state: GitState, start: GitState, paths: Collection[str]) -> list[Notice]:
    """What comes out of the files would still go into the next commit."""
    keys = [STAGED + path for path in paths]
    staged = [
        key.removeprefix(STAGED) for key in keys if state.get(key) not in (None, start.get(key))
    ]
    return [Kind.STILL_STAGED.about(*staged)] if staged else []


def _is_as_left(did: GitChanges, state: GitState, back: GitState) -> bool:
    """Whether HEAD is where the turn left it, and `back` leads to where the turn found it."""
    left = commit_at_head(did.end)
    is_there = state["HEAD"] == did.end["HEAD"] and commit_at_head(state) == left
    return is_there and commit_at_head(state | back) == did.before.get("commit", left)


def _upstreams(did: GitChanges, state: GitState, back: GitState) -> GitState:
    """A branch that goes or returns takes its upstream along."""
    found = {}
    for key, commit in back.items():
        if key.startswith(BRANCH) and not (commit and key in state):
            upstream = UPSTREAM + key.removeprefix(BRANCH)
            found[upstream] = commit and did.start.get(upstream, "")
    return found


def _short(ref: str) -> str:
    return ref.split("/", 2)[-1]


def _stash_rows(old: list[str], new: list[str]) -> Iterator[str]:
    for verb, entries, others in (("restore", new, old), ("drop", old, new)):
        for entry in (entry for entry in entries if entry not in others):
            yield f"{verb} the stash “{entry.partition(' ')[2]}”"


def _stash_without(now: GitState, after: GitState, before: GitState, *, may_drop: bool) -> str:
    """Entries that others have pushed or dropped since stay so. One whose files stay is kept."""
    held, left, found = stash_of(now), stash_of(after), stash_of(before)
    newer = [e for e in held if e not in found and not (may_drop and e in left)]
    return "\n".join(newer + [entry for entry in found if entry in held or entry not in left])


def _hindrance(
    root: str,
    state: GitState,
    wanted: GitState,
    expected: GitState,
    made: Sequence[str],
    moving: Collection[str],
) -> str:
    """Why these keys cannot get the wanted values. `made` are commits that others may now need."""
    if under_way := operation_under_way(root):
        return f"a {under_way} is under way"
    refs = [key for key in wanted if key == "HEAD" or key.startswith(REFS)]
    if moved := [_short(key) for key in refs if state.get(key, "") != expected[key]]:
        return f"{some(moved)} has moved since"
    if objects_lacking(root, wanted.values()):
        return _LOST
    refs = [key for key in refs if wanted[key] != state.get(key, "")]
    names = [wanted[key] if key == "HEAD" else key for key in refs]
    listing = git_says(["for-each-ref", "--format=%(refname) %(worktreepath)", BRANCH], root)
    for name, _, place in (line.partition(" ") for line in listing.split("\n")):
        if name in names and place and os.path.realpath(place) != root:
            return f"{name.removeprefix(BRANCH)} is checked out in {place}"
    # To leave a branch loses none of its commits.
    tips = [tip for key in refs if not (tip := state.get(key, "")).startswith(BRANCH)]
    going = [c for c in dict.fromkeys(made) if any(t and is_ancestor(root, c, t) for t in tips)]
    asked = ["for-each-ref", "--format=%(refname)", *(f"--contains={commit}" for commit in going)]
    holders = git_says([*asked, "refs/remotes", *REFS], root).split() if going else []
    holders = [
        ref
        for ref in holders
        if not ref.startswith(REFS)
        or (ref not in moving and any(is_ancestor(root, c, state.get(ref, "")) for c in going))
    ]
    if any(ref.startswith("refs/remotes/") for ref in holders):
        return "its commit is pushed"
    return f"{_short(holders[0])} builds on its commit" if holders else ""
