"""A git branch's commits: listing and reading them, and folding, rewording and dropping."""

import asyncio
import os
import subprocess

import pytest

from tests.cli.test_comment_threads import copied
from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.engine.review.committing import carry_out_commits
from turnback.engine.review.git_branch import read_git_branch
from turnback.engine.review.rejecting_commits import place_rejection
from turnback.engine.review.review import read_review
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Refusal
from turnback.storage.git.commits import fork_point
from turnback.storage.git.habits import SILENT
from turnback.storage.workspace.directory import Workspace

BASE = "".join(f"line {n}\n" for n in range(1, 31))


def sh(command):
    subprocess.run(command, shell=True, check=True)


def edit(line, text, path="a"):
    return f"sed -i '{line}s/.*/{text}/' {path}"


def committing(command, subject):
    return f"{command}; git add -A; git commit -qm {subject}"


@pytest.fixture
def work(lab):
    """The git branch `work`, with no commit yet."""
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", BASE)
    lab.commit()
    os.chdir(lab.project)
    sh("git switch -qc work")


@pytest.fixture
def by_hand(work):
    sh(committing(f"{edit(5, 'one')}; {edit(10, 'also')}", "one"))
    sh(committing(edit(15, "two"), "two"))


@pytest.fixture
def sessions(lab, work):
    one = recorded(lab, committing(f"{edit(5, 'one')}; {edit(10, 'also')}", "one"))
    return one, recorded(lab, committing(edit(15, "two"), "two"))


def keep_all(lab):
    hunks = [hunk["id"] for file in lab.cli("review")["files"] for hunk in file["hunks"]]
    lab.cli("review", *(f"--keep={name}" for name in hunks))


def added(lab, revision):
    lines = git(lab.project, "show", "-U0", "--format=", revision).splitlines()
    return [line[1:] for line in lines if line[:1] == "+" and line[:3] != "+++"]


def everything(lab):
    return lab.tree(), [git(lab.project, *q.split()) for q in ("show-ref --head", "ls-files -s")]


async def opened(lab, at=None):
    """The git branch, and the review of its commit at that index, or else of all as one."""
    await (catalog := Catalog()).refresh()
    review = await read_review(catalog, Workspace(lab.folders.data, str(lab.project)), "main")
    branch = read_git_branch(review)
    return branch, review if at is None else branch.review_of(branch.commits[at].name, review.notes)


def read(lab, at=None):
    _, review = asyncio.run(opened(lab, at))
    review.mark({path: list(file.hunks) for path, file in review.files.items()}, True)


def progress(lab):
    branch, as_one = asyncio.run(opened(lab))
    states = [state for file in as_one.files.values() for state in file.states.values()]
    return [one.kept for one in branch.progress(as_one.notes).values()], states


def reject(lab, at, path, index):
    """Returns the reasons that the preview would give, or None if nothing of it is committed."""

    async def run():
        branch, review = await opened(lab, at)
        names = [list(review.files[path].hunks)[index]]
        if folding := await place_rejection(review, branch, path, names, ()):
            await carry_out_commits(review.workspace, (await folding.plan()).plan, SILENT)
        return folding and [one.to.why for one in folding.placements]

    return asyncio.run(run())


def test_the_list_starts_at_the_default_branch_and_on_that_at_its_upstream(lab, by_hand):
    sh("git remote add origin nowhere; git update-ref refs/remotes/origin/work HEAD~")
    sh("git branch -qu origin/work")
    start = git(lab.project, "rev-parse", "main")
    assert fork_point(str(lab.project)) == (start, "main")
    sh("git update-ref refs/remotes/origin/main HEAD~; git switch -qC main")
    sh("git branch -qu origin/main")
    assert fork_point(str(lab.project)).commit == git(lab.project, "rev-parse", "HEAD~")


def test_review_lists_commits_with_who_wrote_them_even_if_overwritten_since(lab, sessions):
    sh(committing(edit(5, "mine"), "three"))
    sh("git update-ref refs/remotes/origin/work HEAD~2")
    commits = lab.cli("review", "--since", "main")["commits"]
    assert [(c["subject"], c["pushed"], [a["id"] for a in c["authors"]]) for c in commits] == [
        ("one", True, [sessions[0]]),
        ("two", False, [sessions[1]]),
        ("three", False, [None]),
    ]
    assert commits[2]["commit"] == git(lab.project, "rev-parse", "HEAD")


def test_a_fold_goes_by_comments_then_by_lines_and_names_the_rest(lab, sessions):
    one, two = sessions
    lab.cli("comment", "a:5", "Test it")
    recorded(lab, f"echo test > t; {edit(25, 'helper')}", on=one, prompt=copied(lab, one))
    sh(f"{edit(15, 'TWO')}; {edit(29, 'rest')}")
    keep_all(lab)
    before = everything(lab)
    planned = lab.cli("commit", "--fold", "--dry-run")
    first, second = git(lab.project, "rev-parse", "HEAD~", "HEAD").split()
    assert [hunk["commit"] for hunk in planned["hunks"]] == [second, first, None, first]
    assert everything(lab) == before

    assert "a:29 stays uncommitted" in lab.plain("commit", "--fold")
    assert added(lab, "HEAD~") == ["one", "also", "helper", "test"]
    assert (added(lab, "HEAD"), lab.tree()) == (["TWO"], before[0])
    authors = [commit["authors"] for commit in lab.cli("review", "--since", "main")["commits"]]
    assert [(a["id"], a["turn"]) for a in authors[0]] == [(one, 1), (one, 2)]
    blamed = lab.cli("blame", "a")
    assert [(blamed[n - 1]["id"], blamed[n - 1]["turn"]) for n in (5, 25)] == [(one, 1), (one, 2)]
    logged = [row["text"] for row in lab.cli("log")]
    assert logged[0] == "fold changes into 2 commits" and "fixup" not in str(logged)
    lab.cli("redo", two)  # which wrote none of the folded lines, but a commit that was replaced
    assert everything(lab) == before


@pytest.mark.parametrize(
    "change", ["sed -i '5,15d' a", "sed -i '5a beside' a", "sed -i '$a end' a", "echo new > n"]
)
def test_a_hunk_that_is_not_clearly_one_commits_stays(lab, by_hand, change):
    sh(change)
    keep_all(lab)
    assert "stays uncommitted" in lab.cli("commit", "--fold", status=3)["error"]
    lab.cli("commit", "--fold", "--into", "HEAD")
    assert git(lab.project, "status", "-s") == ""


def test_reword_and_drop_are_checked_first_and_read_plainly(lab, sessions):
    before, name = everything(lab), git(lab.project, "rev-parse", "--short=7", "HEAD~")
    assert lab.cli("commit", "--drop", "HEAD~", "--dry-run")["changed"] == ["a"]
    refused = lab.cli("commit", "--drop", "HEAD~", "--check", "grep -q one a", status=3)
    assert "“two”" in refused["error"] and everything(lab) == before
    made = lab.cli("commit", "--reword", "HEAD~", "-m", "Better")["commits"]
    assert [commit["subject"] for commit in made] == ["Better", "two"]
    assert lab.plain("redo", sessions[0]).startswith(
        f"Took back the rewording of {name} “one”: moved work"
    )
    assert lab.plain("commit", "--drop", "HEAD~").startswith(f"Dropped {name} “one”, and undid its")
    assert lab.text("a") == BASE.replace("line 15", "two")
    lab.cli("redo", sessions[0])
    assert everything(lab) == before
    for flags in ("--reword HEAD", "--drop HEAD --fold", "--into HEAD", "--drop nonsense"):
        lab.cli("commit", *flags.split(), status=2)


def test_marks_survive_a_fold_its_reversal_and_a_rebase(lab, by_hand):
    sh(committing("seq 9 > n", "three"))
    for at in range(3):
        read(lab, at)
    sh(f"{edit(5, 'ONE')}; {edit(4, 'four', 'n')}")
    keep_all(lab)
    all_read = ([2, 1, 1], ["kept"] * 4)
    lab.cli("commit", "--fold")
    assert progress(lab) == all_read
    lab.cli("redo")
    assert progress(lab) == all_read
    sh("git stash -q; git switch -q main; sed -i '1i top' a; git commit -qam top")
    sh("git switch -q work; git rebase -q main")
    assert progress(lab) == all_read


def test_only_what_was_seen_counts_as_read(lab, by_hand):
    sh(committing(edit(5, "over"), "three"))
    read(lab, 0)
    assert progress(lab) == ([2, 0, 0], ["changed", "kept", "new"])
    read(lab)
    assert progress(lab) == ([2, 1, 0], ["kept"] * 3)
    sh(edit(10, "unseen"))
    (hunk,) = lab.cli("review")["files"][0]["hunks"]
    lab.cli("commit", "--fold", "--hunk", hunk["id"])
    assert progress(lab) == ([1, 1, 0], ["kept", "changed", "kept"])


@pytest.mark.parametrize("at", [0, None])
@pytest.mark.parametrize("crlf", ["false", "true"])
def test_a_rejected_hunk_leaves_the_commit_and_the_file_in_one_step(lab, by_hand, at, crlf):
    sh(f"git config core.autocrlf {crlf}; rm a; git checkout -q a")
    sh("sed -i 's/^line 20/staged/' a; git add a; sed -i 's/^line 25/mine/' a")
    before, text = everything(lab), lab.text("a")
    assert reject(lab, at, "a", 0)
    assert (added(lab, "HEAD~"), added(lab, "HEAD")) == (["also"], ["two"])
    assert lab.text("a") == text.replace("one", "line 5")
    assert git(lab.project, "diff", "--cached", "--numstat") == "1\t1\ta"
    assert git(lab.project, "diff", "--numstat") == "1\t1\ta"
    lab.cli("redo")
    assert everything(lab) == before


@pytest.mark.parametrize("at", [2, None])
@pytest.mark.parametrize("change", ["echo new > z", "git mv a z", "sed -i 1d a", "rm a"])
def test_any_kind_of_change_can_be_rejected_from_its_commit(lab, by_hand, change, at):
    files = lab.tree()
    sh(committing(change, "three"))
    reject(lab, at, "z" if "z" in change else "a", 0)
    assert git(lab.project, "status", "-s") == ""
    if (change, at) == ("rm a", None):  # as one, the change is from the file that main has
        assert lab.text("a") == BASE
    else:
        assert (lab.tree(), git(lab.project, "log", "-1", "--format=%s")) == (files, "two")


def test_a_rejection_follows_a_later_move_and_stops_at_later_work(lab, by_hand):
    sh(committing("git mv a z", "move") + "; " + committing(edit(10, "over", "z"), "over"))
    reject(lab, 0, "a", 0)
    assert "line 5" in lab.text("z") and added(lab, "HEAD~3") == ["also"]
    with pytest.raises(Refusal, match="changed those lines again"):
        reject(lab, 0, "a", 0)
    sh(edit(28, "mine", "z"))
    assert reject(lab, None, "z", -1) is None


def test_a_refusing_hook_leaves_the_rejected_lines_in_the_file(lab, by_hand):
    lab.put(".git/hooks/pre-rebase", "#!/bin/sh\nexit 1\n").chmod(0o755)
    before = everything(lab)
    with pytest.raises(Refusal):
        reject(lab, 0, "a", 0)
    assert everything(lab) == before
