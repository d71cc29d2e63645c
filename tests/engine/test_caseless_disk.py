"""Sessions on a disk that ignores case."""

import asyncio
from pathlib import Path

import pytest

from tests.support.lab import ALLOW, bash, git
from tests.support.planning import Bench, kinds
from tests.support.recorded import recorded
from turnback.engine.api import record_turns
from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.sessions.catalog import Catalog

pytestmark = pytest.mark.usefixtures("caseless")


@pytest.mark.parametrize("wrap", [record_turns, lambda options: options], ids=["seen", "edits"])
def test_edits_by_other_spellings_are_undone(lab, wrap):
    lab.put("App/README.md", "one\ntwo\n")
    start = lab.tree()
    session = lab.sdk(
        "WORK",
        *lab.edit("app/readme.md", "one", "1"),
        *lab.edit("APP/README.md", "two", "2"),
        lab.write("app/new", "n"),
        *lab.edit("app/NEW", "n", "N"),
        wrap=wrap,
        allowed_tools=["Read", "Edit", "Write"],
        cwd=lab.project / "aPP",
    )
    end = lab.tree()
    assert lab.cli("undo", session)["notices"] == []
    assert lab.tree() == start
    assert "Nothing to undo" in lab.cli("undo", session, status=3)["error"]
    lab.cli("redo", session)
    assert lab.tree() == end


def test_a_rename_that_was_kept_is_undone_whole_by_a_later_rewind(lab):
    lab.put("button", "one\n")
    start = lab.tree()
    session = recorded(lab, "mv button x; mv x Button", prompt="WORK")
    lab.put("Button", "mine\n")
    notices = lab.cli("undo", session, "--on-conflict", "keep")["notices"]
    assert {notice["kind"] for notice in notices} == {"kept", "name_taken"}
    lab.cli("rewind", session, "--before", 1, "--on-conflict", "overwrite")
    assert lab.tree() == start


async def adoption_of(name):
    await (catalog := Catalog()).refresh()
    return await plan_adopt(catalog, catalog.find(name))


def test_adopting_from_a_worktree_that_holds_both_spellings(lab):
    lab.put("README", "one\n")
    lab.put("button", "b\n")
    start = lab.tree()
    work = bash("echo two > readme; mv button Button")
    fork = lab.fork(lab.run("FIRST", flags=ALLOW), "WORK", work, flags=["--worktree"])
    plan = asyncio.run(adoption_of(fork["id"]))
    assert kinds(plan) == {("name_taken", "readme")}
    assert Bench(lab).apply_through_kills(plan) > 4
    assert lab.tree() == {"README": start["README"], "Button": start["button"]}
    lab.cli("redo", fork["id"])
    assert lab.tree() == start


def test_a_worktree_fork_of_a_directory_in_another_spelling_starts_in_the_same_folder(lab):
    lab.put("App/Src/a", "a")
    git(lab.project / "App", "init", "-q")
    session = lab.sdk("FIRST", wrap=record_turns, cwd=lab.project / "app/src")
    cwd = Path(lab.cli("fork", session, "--worktree")["cwd"])
    assert (cwd.name, (cwd / "a").read_text()) == ("Src", "a")
