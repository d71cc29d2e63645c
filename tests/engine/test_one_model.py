"""Turns, edits by hand, undos, forks and adopts in any order, against a model of a few lines.

The workspace is one file of slots, which lie apart, and some slots that are whole files. Relatives
that share a directory write over each other's slots. A person, and each worktree, has their own.
On a disk that ignores case, further slots are files and folders that a turn renames to capitals.
"""

import asyncio
import itertools
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.recorded import recorded
from turnback.engine.files.branch_files import open_files
from turnback.engine.files.moments import Result, listing_of, resolve
from turnback.engine.forking.start import fork_into_worktree, starts_for
from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.operations.flow import carry_out
from turnback.engine.operations.redo import operations_of, plan_reversal
from turnback.engine.operations.undo import plan_undo
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import make_fork
from turnback.engine.trials.ranking import Ranking

PLACES = 3  # the original, and two worktrees
AGENTS = ("a", "b", "file")
SLOTS = [f"{place}{name}" for place in range(PLACES) for name in (*AGENTS, "hand")]
LINES = [slot for slot in SLOTS if not slot.endswith("file")]
any_index = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 4])  # from the newest branch
any_agent_slot = st.sampled_from(["a", *AGENTS])


def write(directory, slot, value):
    if slot in LINES:
        lines = (directory / "slots").read_text().splitlines()
        lines[2 * LINES.index(slot)] = f"{slot}={value}"
        (directory / "slots").write_text("\n".join(lines) + "\n")
    else:
        (directory / slot).write_text(f"{slot}={value}\n")


def capitalize(directory, slot):
    (directory / slot).rename(directory / "aside").rename(directory / slot.upper())


def slots_in(texts, renamable):
    """`texts` are by path. Each path of `renamable` must be among them, in one spelling."""
    lines = (line for text in texts.values() for line in text.splitlines())
    found = [line.split("=") for line in lines if "=" in line]
    assert len(found) == len(dict(found)), "a line is there twice"
    for path in renamable:
        (spelled,) = [other for other in texts if other.lower() == path]
        if spelled != path:
            found.append((path.split("/")[0], "capitals"))
    return {slot: value for slot, value in found if value != "start"}


@dataclass(eq=False)
class Operation:
    branch: str
    out: set  # the turns that it took out
    back: set  # and put back
    adopted_before: dict | None = None
    in_force: bool = True
    put_back_by: list = field(default_factory=list)


@dataclass(eq=False)
class Turn:
    slot: str
    value: str
    place: int
    ran_without: list  # undos of earlier turns, each with the adopts that had put its turn back


@dataclass
class Branch:
    id: str
    place: int
    turns: list
    shared: int = 0

    def result(self):
        rejected = {
            gone
            for turn in self.turns
            for undo, adopts in turn.ran_without
            if undo.in_force and not any(adopt.in_force for adopt in adopts)
            for gone in undo.out
        }
        return [turn for turn in self.turns if turn not in rejected]


def values(turns, place):
    return {turn.slot: turn.value for turn in turns if turn.place == place}


class Workspaces(RuleBasedStateMachine):
    renamable = ()

    def __init__(self, lab):
        super().__init__()
        os.chdir(lab.root)
        for folder in (lab.project, lab.home):
            shutil.rmtree(folder)
            folder.mkdir()
        lab.put("slots", "".join(f"{slot}=start\nbetween {slot}\n" for slot in LINES))
        for path in self.renamable:
            lab.put(path, f"{path}\n")
        self.lab, self.catalog, self.loop = lab, Catalog(), asyncio.new_event_loop()
        self.run, self.counter = self.loop.run_until_complete, itertools.count()
        self.directories, self.branches, self.turns, self.out = [lab.project], [], [], set()
        self.by_hand, self.adopted, self.operations, self.undos = [{}], {}, [], []

    def teardown(self):
        self.loop.close()

    def pick(self, index):
        self.run(self.catalog.refresh())
        branch = self.branches[-1 - index % len(self.branches)]
        return branch, self.catalog.find(branch.id)

    def on_disk(self, place):
        directory = self.directories[place]
        paths = (path for path in directory.rglob("*") if path.is_file())
        texts = {str(path.relative_to(directory)): path.read_text() for path in paths}
        return slots_in(texts, self.renamable)

    def expected(self, place):
        applied = [turn for turn in self.turns if turn not in self.out]
        return values(applied, place) | self.by_hand[place]

    def slots_of(self, files, tree):
        states = listing_of(files, tree).items()
        texts = {path: files.store.get(s.blob).decode() for path, s in states if s.kind == "file"}
        return slots_in(texts, self.renamable)

    def ran_last_in_worktree(self, branch):
        own = branch.turns[branch.shared :]
        there = [turn for turn in self.turns if turn.place == branch.place]
        maker = next(other for other in self.branches if other.place == branch.place)
        return branch.place and (own[-1:] == there[-1:] if there else branch is maker)

    def is_written_over(self, turns):
        """Only then may undo or redo stop: the same line has really been changed since."""
        return any(
            later.slot == turn.slot and later not in turns
            for turn in turns
            for later in self.turns[self.turns.index(turn) + 1 :]
        )

    @initialize(first=any_agent_slot, second=any_agent_slot)
    def begin_with_two_siblings(self, first, second):
        self.branches.append(Branch(None, 0, []))
        self.add_turn(self.branches[0], "b")
        self.fork_in_place(0, 0, first)
        self.fork_in_place(1, 0, second)

    def add_turn(self, branch, name):
        slot, value = f"{branch.place}{name}", str(next(self.counter))
        self.record(branch, slot, value, lambda cwd: write(cwd, slot, value))

    def record(self, branch, slot, value, step):
        branch.id = recorded(self.lab, step, on=branch.id)
        without = [(u, list(u.put_back_by)) for u in self.undos if u.out <= set(branch.turns)]
        self.turns.append(Turn(slot, value, branch.place, without))
        branch.turns.append(self.turns[-1])

    @rule(index=any_index, name=any_agent_slot)
    def run_a_turn(self, index, name):
        self.add_turn(self.pick(index)[0], name)

    @rule(index=any_index)
    def edit_by_hand(self, index):
        place, value = index % len(self.directories), str(next(self.counter))
        write(self.directories[place], f"{place}hand", value)
        self.by_hand[place] = {f"{place}hand": value}

    @rule(index=any_index, back=st.integers(0, 1), name=any_agent_slot | st.none())
    def fork_in_place(self, index, back, name):
        branch, real = self.pick(index)
        after = max(1, branch.shared, len(branch.turns) - back)
        made = self.run(make_fork(self.catalog, real, after))
        self.branches.append(Branch(made.id, branch.place, branch.turns[:after], after))
        if name:
            self.add_turn(self.branches[-1], name)

    @precondition(lambda self: len(self.directories) < PLACES)
    @rule(index=any_index)
    def fork_into_a_worktree(self, index):
        branch, real = self.pick(index)
        if branch.place:
            return
        tree = self.run(starts_for(self.catalog, real, real.turns)).trees["turn"]
        made = self.run(fork_into_worktree(self.catalog, real, real.turns, tree))
        self.branches.append(Branch(made.id, len(self.directories), [*branch.turns], real.turns))
        self.directories.append(Path(made.cwd))
        self.by_hand.append({})

    @rule(index=any_index)
    def undo(self, index):
        branch, real = self.pick(index)
        if applied := [turn for turn in branch.turns[branch.shared :] if turn not in self.out]:
            plan = self.run(plan_undo(self.catalog, real))
            if plan.undecided:
                assert self.is_written_over(applied[-1:])
            else:
                self.undos.append(Operation(branch.id, {applied[-1]}, set()))
                self.apply(plan, self.undos[-1])

    @precondition(lambda self: self.operations)
    @rule()
    def redo(self):
        operation = self.operations[-1]
        self.run(self.catalog.refresh())
        logged = operations_of(self.catalog, self.catalog.find(operation.branch))
        newest = next(e.operation for e in logged if not e.reversed and e.operation.kind != "redo")
        plan = self.run(plan_reversal(self.catalog, newest))
        if plan.undecided:
            assert self.is_written_over(operation.out | operation.back)
            return
        self.run(carry_out(self.catalog, plan))
        self.operations.pop().in_force = False
        self.out = self.out - operation.out | operation.back
        self.adopted = (
            self.adopted if operation.adopted_before is None else operation.adopted_before
        )

    @rule(index=any_index, other_index=any_index)
    def adopt_what_compare_and_check_show(self, index, other_index):
        (branch, real), (other, other_real) = self.pick(index), self.pick(other_index)
        place, files = branch.place, self.run(open_files(self.catalog, real))
        result = values(branch.result(), place)
        if self.ran_last_in_worktree(branch):
            result = {slot: v for slot, v in self.expected(place).items() if "hand" not in slot}
        trees = [resolve(files, Result())]
        if other is not branch:
            rows = self.run(Ranking.of_chosen(self.catalog, [real, other_real])).standings
            trees += [row.side.result for row in rows if row.branch.id == real.id]
        checked = [self.slots_of(files, tree) for tree in trees]
        for slots in checked:
            assert {
                s: v for s, v in slots.items() if s[0] == str(place) and "hand" not in s
            } == result
        plan = self.run(plan_adopt(self.catalog, real))
        assert not plan.conflicts
        if place:
            operation = Operation(branch.id, set(), set(), self.adopted)
            others = {slot: v for slot, v in self.adopted.items() if slot[0] != str(place)}
            self.adopted = others | {s: v for s, v in checked[0].items() if s[0] == str(place)}
        else:
            unwanted = {turn for turn in self.turns if not turn.place} - set(branch.result())
            back = self.out.intersection(branch.result())
            operation = Operation(branch.id, unwanted - self.out, back)
            for undo in (undo for undo in self.undos if undo.out <= back):
                undo.put_back_by.append(operation)
        self.apply(plan, operation)

    def apply(self, plan, operation):
        self.run(carry_out(self.catalog, plan))
        self.out = self.out - operation.back | operation.out
        if not plan.is_empty:
            self.operations.append(operation)

    @invariant()
    def the_files_depend_on_what_is_applied_and_not_on_the_route(self):
        assert self.on_disk(0) == self.expected(0) | self.adopted
        for place in range(1, len(self.directories)):
            own = {slot: v for slot, v in self.on_disk(place).items() if slot[0] == str(place)}
            assert own == self.expected(place)


class WorkspacesWithRenames(Workspaces):
    renamable = ("0one", "0two", "0src/in", "1one", "1src/in", "2src/in")

    @initialize(first=any_agent_slot, which=any_index)
    def begin_with_two_siblings(self, first, which):
        super().begin_with_two_siblings(first, None)
        self.rename(0, which)

    @rule(index=any_index, which=any_index)
    def rename(self, index, which):
        branch, used = self.pick(index)[0], {turn.slot for turn in self.turns}
        slots = [path.split("/")[0] for path in self.renamable if path[0] == str(branch.place)]
        if free := [slot for slot in slots if slot not in used]:
            slot = free[-1 - which % len(free)]
            self.record(branch, slot, "capitals", lambda cwd: capitalize(cwd, slot))


def run_at_random(machine, lab, examples):
    examples = int(os.environ.get("PYTEST_MODEL_EXAMPLES", examples))
    limits = settings(max_examples=examples, stateful_step_count=25)
    run_state_machine_as_test(lambda: machine(lab), settings=limits)


def test_compare_check_and_adopt_agree_whatever_the_route(lab):
    run_at_random(Workspaces, lab, examples=12)


def test_they_agree_on_renames_on_a_disk_that_ignores_case(lab, caseless):
    lab.project = lab.put("shop/slots", "").parent  # the disk's own top cannot be removed
    run_at_random(WorkspacesWithRenames, lab, examples=3)
