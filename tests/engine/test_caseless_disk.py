"""Sessions on a disk that ignores case."""

import asyncio
import os
import random
from pathlib import Path

import pytest

from tests.support.lab import ALLOW, bash, git
from tests.support.numbered_lines import files_of
from tests.support.planning import Bench, kinds
from tests.support.recorded import recorded
from turnback.engine.api import record_turns
from turnback.engine.files.versions.paths import deleted_paths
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


@pytest.mark.parametrize(
    "command",
    [
        "git mv button.tsx Button.tsx; echo x >> other",
        "mv button.tsx x; mv x Button.tsx",
        "mv src x; mv x Src",
    ],
)
def test_a_rename_that_changes_only_case_is_undone_and_redone(lab, command):
    for name in ("button.tsx", "other", "src/a"):
        lab.put(name, "one\n")
    lab.commit()
    start = lab.tree()
    session = recorded(lab, command)
    end = lab.tree()
    assert lab.history(session, "undone") == ["no"]
    lab.cli("undo", session)
    assert (lab.tree(), lab.history(session, "undone")) == (start, ["yes"])
    lab.cli("redo", session)
    assert lab.tree() == end


def test_an_edit_is_undone_in_a_file_whose_case_i_have_changed_since(lab):
    lab.put("button", "one\n")
    session = recorded(lab, "echo two >> button")
    (lab.project / "button").rename(lab.project / "x").rename(lab.project / "Button")
    lab.cli("undo", session)
    assert (list(lab.tree()), lab.text("Button")) == (["Button"], "one\n")
    assert lab.history(session, "undone") == ["yes"]
    lab.cli("redo", session)
    assert (list(lab.tree()), lab.text("Button")) == (["Button"], "one\ntwo\n")


@pytest.mark.parametrize("renamed", ["src", "src/a"])
def test_undo_goes_on_through_several_edits_after_i_changed_a_names_case(lab, renamed):
    file = lab.put("src/a", "0\n")
    session = recorded(lab, "echo 2 >> src/a", on=recorded(lab, "echo 1 >> src/a"))
    (lab.project / renamed).rename(lab.project / "x").rename(lab.project / renamed.upper())
    for command, text in [("undo", "01"), ("redo", "012"), ("undo", "01"), ("undo", "0")]:
        lab.cli(command, session)
        assert file.read_text().split() == list(text)
    assert "Nothing to undo" in lab.cli("undo", session, status=3)["error"]


def random_step(lab, dice):
    """Renames, edits or deletes a file or a folder, which it names in any case."""
    file = dice.choice(["a", "A", "d/b", "D/B", "d/B", "d/e/c", "D/E/C"])
    place = dice.choice([file, file, "d", "D", "d/e", "d/E"])
    rename = f"if test -e {place}; then mv {place} aside; mv aside {place}; fi"
    edit = f"mkdir -p ./{os.path.dirname(file)}; echo {dice.random()} >> {file}"
    write = lab.write(file, f"{dice.random()}\n")
    return dice.choice([rename, rename, rename, edit, write, f"rm -rf {place}"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYTEST_MODEL_EXAMPLES", 2))))
def test_undo_redo_and_rewind_retrace_random_renames_and_edits(lab, seed):
    dice, session = random.Random(seed), None
    for name in ("a", "d/b", "d/e/c"):
        lab.put(name, f"{name}\n")
    trees = [lab.tree()]
    for number in range(4):
        steps = [random_step(lab, dice) for _ in range(dice.randint(1, 3))]
        print(steps)
        session = recorded(lab, *steps, f"echo {number} >> turns", on=session)
        trees.append(lab.tree())

    for earlier in reversed(trees[:-1]):
        assert lab.cli("undo", session)["notices"] == []
        assert lab.tree() == earlier
    for later in trees[1:]:
        lab.cli("redo", session)
        assert lab.tree() == later
    kept = dice.randrange(4)
    lab.cli("rewind", session, "--before", kept + 1)
    assert lab.tree() == trees[kept]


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


def committed_button(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("button", "one\n")
    lab.commit()


def for_each_hunk(lab, flag):
    hunks = [hunk for file in lab.cli("review")["files"] for hunk in file["hunks"]]
    lab.cli("review", *(word for hunk in hunks for word in (flag, hunk["id"])))


RENAMES = {"git mv button Button": "Button", "mv button x; mv x Button": "button"}


@pytest.mark.parametrize(("rename", "name_in_git"), RENAMES.items())
def test_a_commit_has_a_renamed_file_once_and_as_git_spells_it(lab, rename, name_in_git):
    committed_button(lab)
    recorded(lab, f"{rename}; echo two >> Button")
    for_each_hunk(lab, "--keep")
    lab.cli("commit")
    assert git(lab.project, "ls-tree", "--name-only", "HEAD") == name_in_git
    assert git(lab.project, "show", f"HEAD:{name_in_git}") == "one\ntwo"
    assert git(lab.project, "ls-files") == name_in_git


@pytest.mark.parametrize("rename", RENAMES)
def test_rejecting_all_of_a_renamed_file_leaves_its_old_lines(lab, rename):
    committed_button(lab)
    recorded(lab, rename, "echo two >> Button")
    for_each_hunk(lab, "--reject")
    assert lab.text("button") == "one\n"


def test_diff_cat_and_blame_tell_the_two_spellings_apart(lab):
    lab.put("button", "one\n")
    session = recorded(lab, "echo two >> button")
    recorded(lab, "mv button x; mv x Button", on=session)

    def changes(*words):
        return {f["path"]: f["change"] for f in lab.cli("diff", session, *words)["files"]}

    assert changes() == {"Button": "added", "button": "deleted"}
    assert [line["turn"] for line in lab.cli("blame", "button")] == [None, 1]
    assert deleted_paths(files_of(session)) == ["button"]
    assert lab.plain("cat", session, "BUTTON") == "one\ntwo\n"
    assert lab.plain("cat", session, "button", "--after", 0) == "one\n"
    assert changes("--turn", 1, "--path", "button") == {"button": "modified"}
