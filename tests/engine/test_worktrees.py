"""Forks with their own files: compare, check and adopt."""

import asyncio
import json
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.lab import ALLOW, bash, git, tree
from tests.support.recorded import recorded, recorded_fork
from tests.support.transcripts import World
from turnback.engine.guard import Guard
from turnback.engine.runs.resume import claude_command
from turnback.engine.sessions.catalog import Catalog

LINES = "".join(f"line {n}\n" for n in range(1, 13))
WORKTREE = ("--after", 1, "--worktree")


@pytest.fixture
def project(lab):
    lab.put(".gitignore", ".env\n*.log\n")
    lab.put("a.txt", LINES)
    lab.commit()
    lab.put(".env", "KEY=1\n")
    lab.put("noise.log", "noise")


@pytest.fixture
def parent(lab, project):
    session = recorded(lab, lab.read("a.txt"), "echo one > untracked.txt", prompt="ONE")
    return recorded(lab, "echo two > later.txt", on=session, prompt="TWO")


def test_two_worktrees_run_at_once_and_the_winner_is_adopted(lab, project):
    parent = lab.run("ONE", lab.read("a.txt"), bash("echo one > untracked.txt"))
    lab.run("TWO", bash("echo two > later.txt"), on=parent)
    original, checkout = lab.tree(), git(lab.project, "status", "--porcelain", "--branch")
    together = threading.Barrier(2, timeout=60)

    def when_both_run(step):
        return lambda: (together.wait(), step)[1]

    read, edit = lab.edit("a.txt", "line 2\n", "old paths\n")
    lab.model.scripts["LEFT"] = [when_both_run(read), edit, bash(f"touch {lab.project}/escaped")]
    lab.model.scripts["RIGHT"] = [
        when_both_run(bash("sed -i 's/line 2$/right/' a.txt; echo r > right.txt"))
    ]
    command = [
        sys.executable,
        "-c",
        "from turnback.tui.commands.main import main; main()",
        "fork",
        parent,
    ]
    runs = [
        subprocess.Popen(
            [*command, prompt, *map(str, WORKTREE), *ALLOW, "--json"], stdout=subprocess.PIPE
        )
        for prompt in ("LEFT", "RIGHT")
    ]
    left, right = (json.loads(run.communicate()[0]) for run in runs)
    assert lab.tree() == original
    assert git(lab.project, "status", "--porcelain", "--branch") == checkout
    assert set(tree(left["cwd"])) == {".gitignore", ".env", "a.txt", "untracked.txt"}
    assert "old paths" in Path(left["cwd"], "a.txt").read_text()
    assert git(left["cwd"], "status", "--porcelain") == "M a.txt\n?? untracked.txt"
    told = [
        json.dumps(r["messages"]) for r in lab.model.requests if "LEFT" in json.dumps(r["messages"])
    ]
    assert f"own copy of the project, {left['cwd']}" in told[0]
    assert "Run the command again" in told[-1]
    assert len(lab.cli("list", "--project", lab.project)) == 3

    compared = lab.cli(
        "compare", left["id"], right["id"], "--check", "cat .env; touch litter; grep right a.txt"
    )
    assert compared["shared_turns"] == 1
    assert [(f["path"], f["changed_in"]) for f in compared["files"]] == [
        ("a.txt", "both"),
        ("right.txt", "b"),
    ]
    assert [compared[side]["check"]["exit_code"] for side in "ab"] == [1, 0]
    assert compared["b"]["check"]["output"] == "KEY=1\nright\n"
    figures = compared["b"]["since_fork"]
    assert (figures["turns"], figures["tool_calls"], figures["tokens_out"], figures["added"]) == (
        1,
        1,
        160,
        2,
    )
    assert figures["cost_usd"] > 0
    assert "litter" not in tree(right["cwd"]) | lab.tree()

    lab.put("a.txt", LINES.replace("line 10", "mine"))
    mine = lab.tree()
    assert lab.cli("adopt", right["id"])["changed"] == ["a.txt", "right.txt"]
    assert lab.text("a.txt") == LINES.replace("line 10", "mine").replace("line 2\n", "right\n")
    assert lab.cli("adopt", left["id"], status=3)["conflicts"] == ["a.txt"]
    marked = [line.split()[0] for line in lab.plain("tree").splitlines() if "adopted" in line]
    assert marked == [right["id"][:8]]
    lab.cli("redo", right["id"])
    assert lab.tree() == mine
    assert "adopted" not in lab.plain("tree")


def test_the_guard_holds_in_later_resumes_and_undo_works_inside(lab, parent):
    fork = lab.cli("fork", parent, *WORKTREE)
    original = lab.tree()
    lab.run("LATER", lab.write("late.txt", "l"), on=fork["id"])
    child = lab.fork(fork["id"], "CHILD", lab.write("child.txt", "c"))
    assert lab.cli("undo", child["id"])["changed"] == ["child.txt"]
    assert lab.cli("rewind", fork["id"], "--before", 1)["changed"] == ["late.txt", "untracked.txt"]
    assert set(tree(fork["cwd"])) == {".gitignore", ".env", "a.txt"}
    assert lab.tree() == original


def test_each_adopt_advances_the_merge_base_of_the_paths_it_took(lab, parent):
    fork = recorded_fork(lab, parent, "echo 1 > x; echo 1 > y", prompt="WORK", flags=WORKTREE)
    assert (
        "stays, unless you undo it: “TWO”" in lab.cli("adopt", fork["id"], "--dry-run")["notes"][0]
    )
    assert lab.cli("adopt", fork["id"], "--path", "x")["changed"] == ["x"]
    recorded(lab, "echo 2 > x", on=fork["id"], prompt="MORE")
    assert lab.cli("adopt", fork["id"])["changed"] == ["x", "y"]
    (lab.project / "y").unlink()
    assert lab.cli("adopt", fork["id"])["changed"] == ["y"]


def test_a_removed_worktree_keeps_its_commits_and_comes_back(lab, parent):
    fork = recorded_fork(
        lab, parent, "echo w > work.txt; echo x > own.log", prompt="WORK", flags=WORKTREE
    )
    git(fork["cwd"], "add", "work.txt")
    git(fork["cwd"], "commit", "-qm", "kept")
    files = tree(fork["cwd"])
    lab.cli("worktree", "remove", fork["id"], status=3)
    assert "own.log" in lab.stderr
    assert ".env" not in lab.stderr  # the original has the same one
    kept = lab.cli("worktree", "remove", fork["id"], "--yes")["git_branch"]
    assert git(lab.project, "log", "-1", "--format=%s", kept) == "kept"
    assert fork["cwd"] not in git(lab.project, "worktree", "list")
    lab.cli("gc", "--keep-days", 0)
    lab.run("BACK", on=fork["id"])
    assert tree(fork["cwd"]) == {path: state for path, state in files.items() if path != "own.log"}
    assert git(fork["cwd"], "log", "-1", "--format=%s") == "kept"


def test_an_earlier_adopt_of_a_relative_is_named(lab, parent):
    first, second = (
        recorded_fork(lab, parent, f"echo {name} > fix", prompt=name, flags=WORKTREE)["id"]
        for name in "AB"
    )
    lab.cli("adopt", first)
    assert lab.cli("adopt", second, status=3)["conflicts"] == ["fix"]
    third = recorded_fork(lab, parent, "touch other", prompt="C", flags=WORKTREE)["id"]
    assert "“A” is adopted already, and stays." in lab.cli("adopt", third)["notes"][0]
    assert f"`turnback adopt {third[:8]}` brings it back" in lab.plain("redo", parent)


def test_edits_by_hand_before_the_forks_began_are_checked_and_can_come_along(lab):
    parent = recorded(lab, lab.write("a", "agent\n"), prompt="BASE")
    lab.put("a", "mine\n")
    lab.put("new/b", "mine too\n")
    recorded_fork(lab, parent, lab.write("sibling", "x"), prompt="SIBLING")
    sides = [lab.fork(parent, name, lab.write(name, name))["id"] for name in "AB"]
    assert "still hold the changes of “A”, “SIBLING”." in lab.stderr
    compared = lab.cli("compare", *sides, "--check", "cat a new/b; ls")
    assert [file["path"] for file in compared["files"]] == ["A", "B"]
    for side in "AB":
        output = compared[side.lower()]["check"]["output"]
        assert set(output.splitlines()) == {"mine", "mine too", "a", "new", side}

    without = lab.cli("fork", parent, "--worktree")["cwd"]
    assert "Edited by you: a, new/b.\nChanged by another fork: A, B, sibling." in lab.stderr
    assert set(tree(without)) == {"a"}
    along = tree(lab.cli("fork", parent, "--worktree", "--files", "edited")["cwd"])
    assert (set(along), along["a"][1]) == ({"a", "new", "new/b"}, b"mine\n")


def test_a_fork_after_an_adopt_names_it_and_can_start_from_it(lab):
    parent = recorded(lab, lab.write("a", "bug\n"), prompt="BASE")
    lab.cli(
        "adopt", recorded_fork(lab, parent, "echo fixed > a", prompt="FIX", flags=WORKTREE)["id"]
    )
    assert tree(lab.cli("fork", parent, "--worktree")["cwd"])["a"][1] == b"bug\n"
    assert "Changed by an adopt, undo or rewind: a." in lab.stderr
    fork = lab.fork(parent, "NEXT", bash("echo more >> a"), flags=(*WORKTREE, "--files", "now"))
    assert "later changes" not in lab.stderr
    assert lab.cli("adopt", fork["id"])["conflicts"] == []
    assert lab.text("a") == "fixed\nmore\n"


def test_a_plain_copy_from_checkpoints_says_what_is_not_known(lab):
    lab.put("a.txt", LINES)
    session = lab.sdk("ONE", *lab.edit("a.txt", "line 1\n", "one\n"))
    lab.sdk(
        "TWO",
        *lab.edit("a.txt", "line 2\n", "two\n"),
        lab.write("b", "b"),
        bash("touch c"),
        resume=session,
    )
    fork = lab.cli("fork", session, *WORKTREE)
    assert "no snapshot of the end of turn 1" in lab.stderr
    assert "1 shell command" in lab.stderr
    assert set(tree(fork["cwd"], skip=())) == {"a.txt", "c"}
    assert Path(fork["cwd"], "a.txt").read_text() == LINES.replace("line 1\n", "one\n")


@pytest.mark.parametrize("runner", ["snapshots", "checkpoints"])
def test_forks_that_shared_a_directory_compare_and_adopt_by_their_own_changes(lab, runner):
    def turn(prompt, *steps, on=None):
        return (
            lab.run(prompt, *steps, on=on)
            if runner == "snapshots"
            else lab.sdk(prompt, *steps, resume=on)
        )

    lab.put("a.txt", LINES)
    first = turn("ONE")
    second = lab.cli("fork", first)["id"]
    turn("LEFT", *lab.edit("a.txt", "line 2\n", "left\n"), lab.write("left", "l"), on=first)
    turn("RIGHT", *lab.edit("a.txt", "line 10", "right"), on=second)
    compared = lab.cli("compare", first, second, "--check", "ls; grep -v line a.txt")
    assert [compared[side]["check"]["output"] for side in "ab"] == [
        "a.txt\nleft\nleft\n",
        "a.txt\nright\n",
    ]
    lab.cli("adopt", second)
    assert (set(lab.tree()), lab.text("a.txt")) == ({"a.txt"}, LINES.replace("line 10", "right"))
    lab.cli("adopt", first)
    assert (set(lab.tree()), lab.text("a.txt")) == (
        {"a.txt", "left"},
        LINES.replace("line 2\n", "left\n"),
    )


def lines_with(**changed):
    text = LINES
    for line, new in changed.items():
        text = text.replace(f"line {line.lstrip('_')}\n", new)
    return text


@pytest.mark.parametrize("runner", ["snapshots", "checkpoints"])
def test_forks_that_wrote_over_each_other_are_adopted_in_any_order(lab, runner):
    def fork(prompt, *steps):
        branch = lab.cli("fork", parent)["id"]
        if runner == "snapshots":
            return recorded(lab, *steps, on=branch, prompt=prompt)
        return lab.sdk(prompt, *steps, resume=branch)

    lab.put("a.txt", LINES)
    parent = recorded(lab, prompt="ONE")
    forks = {
        "a": fork("A", *lab.edit("a.txt", "line 2\n", "a\n"), *lab.edit("a.txt", "line 8", "a8")),
        "b": fork("B", *lab.edit("a.txt", "a8\n", "b\nbb\n"), lab.write("new", "b\n")),
        "c": fork("C", *lab.edit("a.txt", "b\nbb\n", "c\n"), *lab.edit("new", "b", "c")),
    }
    lab.put("a.txt", lab.text("a.txt").replace("line 5", "mine"))
    expected = {
        "a": {"a.txt": lines_with(_2="a\n", _5="mine\n", _8="a8\n")},
        "b": {"a.txt": lines_with(_5="mine\n", _8="b\nbb\n"), "new": "b\n"},
        "c": {"a.txt": lines_with(_5="mine\n", _8="c\n"), "new": "c\n"},
    }
    compared = lab.cli("compare", forks["a"], forks["c"], "--check", "cat a.txt")
    assert compared["b"]["check"]["output"] == lines_with(_8="c\n")
    for name in "cabacbc":
        assert lab.cli("adopt", forks[name], "--yes")["conflicts"] == [], name
        assert {path: lab.text(path) for path in lab.tree()} == expected[name], name


def test_adopting_the_fork_that_ran_last_asks_only_about_a_persons_edits(lab):
    lab.put("a.txt", LINES)
    parent = recorded(lab, prompt="ONE")
    recorded_fork(lab, parent, "sed -i 's/line 2$/a/; s/line 8/a8/' a.txt", prompt="A")
    last = recorded_fork(lab, parent, "sed -i s/a8/b/ a.txt", prompt="B")["id"]
    lab.put("a.txt", lines_with(_2="a, by hand\n", _8="b\n"))
    assert lab.cli("adopt", last, status=3)["conflicts"] == ["a.txt"]
    lab.put("a.txt", lines_with(_2="a\n", _8="b, by hand\n"))
    before = lab.tree()
    assert "after another fork had" in lab.cli("adopt", last)["notes"][0]
    assert lab.text("a.txt") == lines_with(_8="b, by hand\n")
    lab.cli("redo", last)
    assert lab.tree() == before


def test_a_turn_that_was_undone_before_its_branch_went_on_stays_out(lab):
    lab.put("a.txt", LINES)
    session = recorded(lab, "sed -i '2s/.*/one/; 8s/.*/one/' a.txt", prompt="ONE")
    lab.cli("undo", session)
    recorded(lab, "sed -i '8s/.*/two/' a.txt", on=session, prompt="TWO")
    lab.cli("adopt", session)
    assert lab.text("a.txt") == lines_with(_8="two\n")


@pytest.mark.parametrize("removal", ["by hand", "by undo", "by undo, and redone"])
def test_a_fork_keeps_a_change_that_an_earlier_fork_had_made_too(lab, removal):
    lab.put("a.txt", LINES)
    parent = recorded(lab, prompt="ONE")
    first = recorded_fork(lab, parent, "sed -i 's/line 2$/fix/' a.txt", prompt="A")["id"]
    lab.put("a.txt", LINES) if removal == "by hand" else lab.cli("undo", first)
    line = 8 if "redone" in removal else 2
    last = recorded_fork(lab, parent, f"sed -i 's/line {line}$/fix/' a.txt", prompt="B")["id"]
    if "redone" in removal:
        lab.cli("redo", first, "--yes")
    lab.cli("adopt", last)
    assert lab.text("a.txt") == lines_with(**{f"_{line}": "fix\n"})


def test_unrelated_sessions_compare_and_what_is_unknown_says_so(lab):
    world = World(lab.folders.claude, "/gone/project")
    first, second = world.session().turn("One").save(), world.session()
    second.user("Two")
    second.tool("Write", file_path="/gone/project/a", content="a\n")
    compared = lab.cli("compare", first.id, second.save().id)
    assert compared["shared_turns"] == 0
    assert compared["files"] == [{"path": "a", "changed_in": "b", "known": False}]
    assert compared["b"]["since_fork"]["cost_usd"] is None
    assert "no checkpoint" in compared["b"]["gaps"][0]


@pytest.mark.parametrize(
    ("command", "denied"),
    [
        ("cd {old} && make", True),
        ("cat '{old}'/a", True),
        ("ls ~/shop/", True),
        ("ls $HOME//shop", True),
        ("ls {old}-two", False),
        ("ls {old}/.turnback/copy/a", False),
        ("make", False),
    ],
)
def test_the_guard_knows_the_old_directory_by_its_spellings(lab, command, denied):
    old = str(lab.home / "shop")
    guard = Guard(f"{old}/.turnback/copy", (old,))
    assert bool(guard.named_in(command.format(old=shlex.quote(old)))) == denied
    assert (
        guard.redirect(f"{old}/src/../a")
        == guard.redirect(f"{guard.worktree}/a")
        == f"{guard.worktree}/a"
    )


def test_the_guard_that_goes_to_the_users_own_claude_holds(lab, parent):
    fork = lab.cli("fork", parent, *WORKTREE)
    catalog = Catalog()
    asyncio.run(catalog.refresh())
    *_, flag, settings = claude_command(catalog, catalog.find(fork["id"]))
    steps = lab.write("new.txt", "new"), bash(f"touch {lab.project}/escaped")
    lab.sdk("OLD PATHS", *steps, cwd=fork["cwd"], resume=fork["id"], settings=settings)
    assert (flag, Path(fork["cwd"], "new.txt").read_text()) == ("--settings", "new")
    assert not {"new.txt", "escaped"} & set(lab.tree())
    assert "own copy of the project" in lab.sent
