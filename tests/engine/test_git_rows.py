"""Undoing what a turn did to git itself, with both of git's ref formats."""

import os
import subprocess
import sys

import pytest

from tests.support.lab import bash, git
from tests.support.recorded import Slow, recorded, recorded_fork


@pytest.fixture(params=["files", "reftable"])
def repo(request, lab, monkeypatch):
    """Two commits, a side branch, a stash, and work that is staged, unstaged and ignored."""
    if request.param == "reftable":
        monkeypatch.setenv("PATH", f"{os.environ.get('PYTEST_NEW_GIT', '')}:{os.environ['PATH']}")
        asked = ["git", "init", "-q", "--ref-format=reftable", "--initial-branch=main"]
        if subprocess.run(asked, cwd=lab.project, capture_output=True).returncode:
            pytest.skip("needs git 2.45, on PATH or in the folder that PYTEST_NEW_GIT names")
    return _filled(lab)


@pytest.fixture
def plain_repo(lab):
    return _filled(lab)


def _filled(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    for name in "abc":
        lab.put(name, "1\n2\n3\n4\n5\n")
    lab.put(".gitignore", ".env\n")
    lab.commit()
    sh(lab, "git switch -qc side; echo s > s; git add s; git commit -qm side; git switch -q main")
    sh(lab, "echo second >> c; git commit -qam second; echo shelved >> c; git stash -q")
    sh(lab, "echo staged >> a; git add a; echo unstaged >> b; echo KEY > .env")
    return lab.project


def sh(lab, command):
    subprocess.run(command, shell=True, check=True, cwd=lab.project)


def everything(lab):
    asked = ("show-ref --head", "branch --show-current", "ls-files -s", "stash list", "status -s")
    return lab.tree() | {question: git(lab.project, *question.split()) for question in asked}


def rows(result):
    return [row["text"] for row in result["git"]]


DISASTERS = {
    "reset": [
        "git reset -q --hard HEAD~1",
        "git clean -fdxq",
        "git branch -qD side; git stash clear",
    ],
    "commits": ["echo x > x; git add -A; git commit -qm x", "git commit -q --amend -m y"],
    "rebase": ["git rebase -q --autostash side"],
    "shelve": ["git stash -q", "git switch -q side && echo more >> s", "git commit -qam more"],
    "merge": ["git stash -q && git merge -q --no-edit side && git stash pop -q"],
    "pop": ["git stash pop -q", "git checkout -q --detach", "git mv a z"],
    "away": [
        "git switch -qc fix; echo fix > f; git add f; git commit -qm f f",
        "git switch -q main",
    ],
}


@pytest.mark.parametrize("name", DISASTERS)
def test_files_and_git_come_back_together_and_redo_reverses_that(lab, repo, name):
    before = everything(lab)
    session = recorded(lab, *DISASTERS[name])
    after = everything(lab)
    undone = lab.cli("undo", session, "--git")
    assert everything(lab) == before
    assert (undone["uncovered"], {row["applied"] for row in undone["git"]}) == ([], {True})
    lab.cli("redo", session)
    assert everything(lab) == after


@pytest.mark.parametrize("commands", [[("rewind", "--before", 1)], [("undo",)] * 3])
def test_git_goes_back_through_several_turns(lab, plain_repo, commands):
    before = everything(lab)
    session = recorded(lab, "echo x > x; git add x; git commit -qm x")
    recorded(lab, "git switch -qc fix", "echo y >> x; git commit -qam y", on=session)
    recorded(lab, "git switch -q side", on=session)
    after = everything(lab)
    for command, *flags in commands:
        lab.cli(command, session, *flags, "--git")
    assert everything(lab) == before
    for _ in commands:
        lab.cli("redo", session)
    assert everything(lab) == after


def test_without_the_flag_the_rows_are_named_and_can_follow(lab, plain_repo):
    before, head = everything(lab), git(plain_repo, "rev-parse", "--short=7", "HEAD")
    session = recorded(lab, "git branch -qD side", "echo x > x; git add x; git commit -qm x")
    refs = git(plain_repo, "show-ref")
    told = [f"move main back to {head}", "restore the branch side", "stage a again"]
    assert rows(lab.cli("undo", session)) == told
    assert git(plain_repo, "show-ref") == refs
    assert "With --git" in lab.cli("undo", session, status=3)["error"]
    lab.cli("undo", session, "--git")
    assert everything(lab) == before


@pytest.mark.parametrize(
    ("since", "why"),
    [
        ("git update-ref refs/remotes/origin/main HEAD", "its commit is pushed"),
        ("git branch mine", "mine builds on its commit"),
        ("git commit -q --allow-empty -m mine", "main has moved since"),
    ],
)
def test_a_commit_that_others_need_stays(lab, plain_repo, since, why):
    session = recorded(lab, "echo x > x; git add x; git commit -qm x")
    sh(lab, since)
    refs = git(plain_repo, "show-ref")
    undone = lab.cli("undo", session, "--git")
    assert (git(plain_repo, "show-ref"), undone["changed"], undone["git"]) == (refs, ["x"], [])
    assert any(why in note for note in undone["notes"])


def test_a_branch_stays_while_another_worktree_has_it_or_git_has_lost_its_commit(lab, plain_repo):
    session = recorded(lab, "git branch fix; git branch -qD side; touch x")
    sh(lab, "git worktree add -q ../other fix")
    sh(lab, "git reflog expire --expire=now HEAD; git gc -q --prune=now")
    notes = str(lab.cli("undo", session, "--git")["notices"])
    assert "fix is checked out in" in notes
    assert "git no longer has" in notes
    assert git(plain_repo, "branch", "--format=%(refname:short)").split() == ["fix", "main"]


def test_no_row_is_applied_in_the_middle_of_a_merge(lab, plain_repo):
    session = recorded(lab, "git commit -qam x; git merge -q --no-commit side; touch x")
    head = git(plain_repo, "rev-parse", "HEAD")
    assert "a merge is under way" in " ".join(lab.cli("undo", session, "--git", "-y")["notes"])
    assert git(plain_repo, "rev-parse", "HEAD") == head


def test_what_the_person_staged_or_stashed_since_stays(lab, plain_repo):
    session = recorded(lab, "git stash drop -q; echo x > x; git add x; git commit -qm x x")
    sh(lab, "git stash push -qm mine b; echo mine > m; git add m")
    lab.cli("undo", session, "--git")
    assert git(plain_repo, "status", "-s").splitlines() == ["M  a", "A  m"]
    stashes = git(plain_repo, "stash", "list", "--format=%gs").splitlines()
    assert [entry.split()[0] for entry in stashes] == ["On", "WIP"]


def test_a_stash_is_not_dropped_while_some_of_its_files_stay_out(lab, plain_repo):
    session = recorded(lab, "git stash -q")
    lab.cli("undo", session, "--git", "--path", "a")
    assert len(git(plain_repo, "stash", "list").splitlines()) == 2


def test_a_persons_commit_during_a_slow_command_is_no_row(lab, plain_repo):
    (lab.root / "me").write_text("git commit -qm mine")
    session = recorded(lab, Slow("git status; sh ../me"), "touch x")
    undone = lab.cli("undo", session, "--git")
    assert (undone["git"], undone["notes"]) == ([], [])


def test_what_a_slow_script_destroyed_in_git_comes_back_after_a_question(lab, plain_repo):
    sh(lab, "git remote add origin ..; git update-ref refs/remotes/origin/side side")
    sh(lab, "git branch -q -u origin/side side")
    (lab.root / "tidy").write_text("git stash clear; git branch -qD side")
    before = everything(lab) | {"upstream": git(plain_repo, "branch", "-vv")}
    session = recorded(lab, Slow("sh ../tidy"))
    assert "may be your own doing" in lab.cli("undo", session, "--git", status=3)["doubts"][0]
    lab.cli("undo", session, "--git", "--yes")
    assert everything(lab) | {"upstream": git(plain_repo, "branch", "-vv")} == before
    lab.cli("redo", session)
    assert "side" not in git(plain_repo, "config", "--local", "--list")


def test_git_can_follow_an_undo_that_left_what_it_brought(lab, plain_repo):
    before = everything(lab)
    session = recorded(lab, "git switch -q side", "echo next >> c")
    lab.cli("undo", session)
    lab.cli("undo", session, "--git")
    assert everything(lab) == before


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("rm -rf .git; git init -q; git add .; git commit -qm new", "repository_gone"),
        ("git merge --abort", "merge_given_up"),
    ],
)
def test_what_cannot_come_back_of_git_is_named(lab, plain_repo, command, kind):
    sh(lab, "git commit -qam mine; git merge -q --no-commit side")
    notices = lab.cli("undo", recorded(lab, command), "--dry-run")["notices"]
    assert kind in [notice["kind"] for notice in notices]


def test_the_first_commit_of_a_repository_can_be_undone(lab):
    git(lab.project, "init", "-q", "--initial-branch=main")
    lab.put("a", "mine")
    session = recorded(lab, "git add a; git -c user.name=t -c user.email=t@t commit -qm first")
    assert rows(lab.cli("undo", session, "--git")) == ["undo the first commit of main"]
    assert git(lab.project, "status", "-sb").splitlines() == ["## No commits yet on main", "?? a"]


def test_a_ref_moves_only_from_where_the_plan_saw_it(lab, plain_repo, monkeypatch):
    from turnback.engine.operations import flow

    session, apply = recorded(lab, "git commit -qm x"), flow.apply

    def after_a_commit(workspace, plan):
        sh(lab, "git commit -q --allow-empty -m mine")
        monkeypatch.setattr(flow, "apply", apply)
        return apply(workspace, plan)

    monkeypatch.setattr(flow, "apply", after_a_commit)
    lab.cli("undo", session, "--git", status=3)
    assert git(plain_repo, "log", "-1", "--format=%s") == "mine"


@pytest.mark.parametrize("last_word", ["store", "update-ref", "update-index"])
def test_a_kill_between_two_runs_of_git_is_rolled_back(lab, plain_repo, last_word):
    session = recorded(lab, "git stash -q; git stash drop -q stash@{1}; git reset -q --hard HEAD~")
    after = everything(lab)
    die = f"""
import os, signal
from turnback.storage.git import writing
from turnback.tui.commands.main import main
git = writing.git
writing.git = lambda words, *a, **k: (
    os.kill(os.getpid(), signal.SIGKILL) if {last_word!r} in words else git(words, *a, **k)
)
main()
"""
    assert subprocess.run([sys.executable, "-c", die, "undo", session, "--git"]).returncode == -9
    assert everything(lab) != after
    lab.cli("redo", session, status=3)
    assert everything(lab) == after


def test_it_asks_before_one_git_branchs_work_is_written_onto_another(lab, repo):
    session = recorded(lab, "touch x")
    fork = recorded_fork(lab, session, "touch y", flags=["--worktree"])["id"]
    sh(lab, "git switch -qc renamed")
    lab.cli("undo", session)
    sh(lab, "git switch -q side")
    for command in (("redo", session), ("adopt", fork)):
        assert "but you are now on side" in lab.cli(*command, status=3)["doubts"][0]
    lab.cli("redo", session, "--yes")
    assert "ran on the git branch main" in lab.cli("undo", session, status=3)["doubts"][0]


def test_undo_says_what_is_still_staged(lab, plain_repo):
    session = recorded(lab, "echo KEY > secret; echo more >> a")
    sh(lab, "git add secret")
    staged = [
        n["paths"] for n in lab.cli("undo", session)["notices"] if n["kind"] == "still_staged"
    ]
    assert staged == [["secret"]]


def test_adopt_brings_a_forks_commits_as_commits(lab, repo):
    steps = ("git switch -qc fix; echo x > x; git add x; git commit -qm fix x", "echo y > y")
    fork = recorded_fork(lab, recorded(lab, "true"), *steps, flags=["--worktree"])["id"]
    before = everything(lab)
    assert "without its 1 commit" in " ".join(lab.cli("adopt", fork, "--dry-run")["notes"])
    lab.cli("adopt", fork, "--git")
    assert git(repo, "log", "-1", "--format=%s") == "fix"
    assert git(repo, "status", "-s").splitlines() == ["M  a", " M b", "?? y"]
    lab.cli("redo", fork)
    assert everything(lab) == before

    lab.cli("adopt", fork, "--git")
    sh(lab, "git update-ref refs/remotes/origin/main HEAD")
    assert "its commit is pushed" in " ".join(lab.cli("redo", fork, "--yes")["notes"])
    assert git(repo, "log", "-1", "--format=%s") == "fix"


def test_the_agent_is_told_that_its_commits_stayed_behind(lab, plain_repo):
    fork = recorded_fork(lab, lab.run("START"), "git commit -qam x; touch x", flags=["--worktree"])
    sh(lab, "git commit -q --allow-empty -m mine")
    adopted = lab.cli("adopt", fork["id"], "--git", "--continue")
    assert adopted["git"] == []
    lab.run("NEXT", on=adopted["id"])
    assert "are not in this repository" in str(lab.model.requests[-1])


def test_the_agent_is_told_that_its_commit_is_gone(lab, plain_repo):
    session = lab.run("COMMIT", bash("git commit -qm x"))
    lab.cli("undo", session, "--git")
    lab.run("NEXT", on=session)
    assert "commits that you made may be gone" in str(lab.model.requests[-1])


def test_a_stash_is_not_dropped_if_it_holds_what_undo_cannot_restore(lab, plain_repo):
    lab.configure("[snapshots]\nmax_file_mb = 0.001")
    lab.put("b", "mine\n" * 1000)
    lab.cli("undo", recorded(lab, "git stash -q"), "--git")
    assert len(git(plain_repo, "stash", "list").splitlines()) == 2


@pytest.mark.parametrize(
    "command",
    [
        "git checkout -q --orphan pages && git rm -rfq .",
        "git switch -qc other && git rm -fq a b c",
        "git checkout -qf side && git rm -fq a b c",
    ],
)
def test_what_git_rm_deleted_is_the_agents_after_a_switch_too(lab, plain_repo, command):
    result = lab.cli("undo", recorded(lab, command), "--yes")
    assert {"a", "b", "c"} <= set(result["changed"])
    assert lab.text("b").endswith("unstaged\n")


def test_a_file_that_others_deleted_is_not_called_kept(lab, plain_repo):
    sh(lab, "git commit -qam work; git switch -q side")
    session = recorded(lab, "git switch -q main", "echo x > x")
    notices = {n["kind"]: n["paths"] for n in lab.cli("undo", session, "--yes")["notices"]}
    assert notices["removed_by_git"] == ["s"]
    assert "s" not in notices["brought_by_git"]


def as_jj(commit):
    """jj moves git's HEAD itself, and words a commit and a switch alike."""
    return f"git update-ref -m 'export from jj' --no-deref HEAD {commit}"


def test_an_edit_and_another_tools_commit_in_one_call_are_the_agents(lab, plain_repo):
    commit = "$(git commit-tree -p HEAD -m work $(git write-tree))"
    session = recorded(lab, f"echo agent >> c; git add c; {as_jj(commit)}")
    assert [(f["path"], f["by"]) for f in lab.cli("diff", session, "--turn", 1)["files"]] == [
        ("c", "agent")
    ]


def test_another_tools_switch_is_gits(lab, plain_repo):
    session = recorded(lab, f"git checkout -q side -- s; {as_jj('side')}")
    others = lab.cli("diff", session, "--turn", 1)["unattributed"]
    assert ("s", "git") in [(file["path"], file["by"]) for file in others]


def test_a_stash_stays_if_its_staged_version_cannot_be_staged_again(lab, plain_repo):
    sh(lab, "sed -i s/staged/later/ a")
    session = recorded(lab, "git stash -q", "echo x >> c; git commit -qam agent")
    sh(lab, "echo m > m; git add m; git commit -qm mine")
    result = lab.cli("undo", session, "--git")
    assert "stash_stays" in [notice["kind"] for notice in result["notices"]]
    assert git(lab.project, "show", "stash^2:a").endswith("staged")
    assert lab.text("a").endswith("later\n")


def test_a_stash_stays_if_the_files_have_lost_what_it_holds_since(lab, plain_repo):
    sh(lab, "git commit -qm staged")
    session = recorded(lab, "git stash -q; git stash apply -q", "echo x > x")
    sh(lab, "git restore b")
    lab.cli("undo", session, "--git")
    assert git(lab.project, "show", "stash:b").endswith("unstaged")


def test_a_stash_of_the_agents_own_work_goes_with_its_turn(lab, plain_repo):
    before = everything(lab)
    lab.cli("undo", recorded(lab, "echo agent >> c; git add c", "git stash -q"), "--git")
    assert everything(lab) == before
