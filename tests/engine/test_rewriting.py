"""Folding into, rewording and dropping the commits of a git branch."""

import asyncio
import os
import random
import subprocess

import pytest

from tests.support.killing import each_kill
from tests.support.lab import bash, git
from turnback.engine.review.committing import carry_out_commits
from turnback.engine.review.review import read_review
from turnback.engine.review.rewriting import Fold, plan_drop, plan_fold, plan_reword
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Refusal
from turnback.storage.git.habits import SILENT, habits_in
from turnback.storage.workspace.apply import recover
from turnback.storage.workspace.directory import Workspace

BASE = "".join(f"line {n}\n" for n in range(1, 31))
ABOUT = "--format=%s %an %ae %ad %cd"


def sh(command):
    subprocess.run(command, shell=True, check=True)


def edit(line, text, path="a"):
    return f"sed -i '{line}s/.*/{text}/' {path}"


@pytest.fixture(autouse=True)
def branch(lab):
    """The git branch `work` has three commits by someone else, each with a line of `a`."""
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", BASE)
    lab.put("b", BASE.upper())
    lab.commit()
    sh("git switch -qc work")
    for line, name in ((5, "one"), (15, "two"), (25, "three")):
        by = f"--author 'Other <o@example.invalid>' --date '2020-01-{line} 10:00 +0530'"
        sh(f"{edit(line, name)}; echo {name} > {name}; git add -A; git commit -qm {name} {by}")


def carry_out(lab, make):
    async def run():
        await (catalog := Catalog()).refresh()
        review = await read_review(catalog, Workspace(lab.folders.data, str(lab.project)))
        rewriting = make(review)
        rewriting = await rewriting if asyncio.iscoroutine(rewriting) else rewriting
        return await carry_out_commits(review.workspace, rewriting.plan, SILENT)

    return asyncio.run(run())


def fold(lab, targets):
    """`targets` has a revision for the last line of each hunk that is to be folded."""

    def make(review):
        folds = [
            Fold(git(lab.project, "rev-parse", targets[line]), {path: file.pick([hunk.id])})
            for path, file in review.files.items()
            for hunk in file.whole.hunks
            if (line := list(file.whole.signed(hunk.edits, hunk.extent))[-1]) in targets
        ]
        assert len(folds) == len(targets)
        return plan_fold(review, folds)

    return carry_out(lab, make)


def reword(lab, revision, message):
    return carry_out(lab, lambda review: plan_reword(review, revision, message))


def drop(lab, revision):
    return carry_out(lab, lambda review: plan_drop(review, revision))


def added(lab, revision):
    lines = git(lab.project, "show", "-U0", "--format=", revision).splitlines()
    return [line[1:] for line in lines if line[:1] == "+" and line[:3] != "+++"]


def subjects(lab):
    return git(lab.project, "log", "--reverse", "--format=%s", "main..").splitlines()


def everything(lab):
    asked = ("show-ref --head", "ls-files -vs", "status -s")
    return lab.tree(), [git(lab.project, *question.split()) for question in asked]


def hook(lab, name, script):
    lab.put(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_a_fold_puts_each_hunk_into_its_commit_and_touches_no_file(lab):
    sh(f"{edit(5, 'ONE')}; {edit(15, 'TWO')}; {edit(29, 'rest')}; echo test > t")
    sh(f"{edit(1, 'staged', 'b')}; git add b")
    before, about = everything(lab), git(lab.project, "log", ABOUT)
    status = (lab.project / "a").stat()
    fold(lab, {"+ONE": "HEAD~2", "+TWO": "HEAD~", "+test": "HEAD~2"})
    assert git(lab.project, "log", ABOUT) == about
    assert (added(lab, "HEAD~2"), added(lab, "HEAD~")) == (["ONE", "one", "test"], ["TWO", "two"])
    assert git(lab.project, "status", "-s") == "M a\nM  b"
    assert (lab.project / "a").stat().st_ctime_ns == status.st_ctime_ns
    lab.cli("redo")
    assert everything(lab) == before


def test_a_fold_follows_a_file_back_through_a_move(lab):
    sh(f"git mv a 'c\"d'; git commit -qm move; {edit(5, 'ONE', 'c*')}")
    fold(lab, {"+ONE": "HEAD~3"})
    assert (added(lab, "HEAD~3"), git(lab.project, "status", "-s")) == (["ONE", "one"], "")


def test_a_pushed_commit_gets_a_fixup_and_the_others_are_folded(lab):
    sh(f"git update-ref refs/remotes/origin/work HEAD~2; {edit(5, 'ONE')}; {edit(15, 'TWO')}")
    fold(lab, {"+ONE": "HEAD~2", "+TWO": "HEAD~"})
    assert subjects(lab) == ["one", "two", "three", "fixup! one"]
    assert added(lab, "HEAD~2") == ["TWO", "two"]
    assert git(lab.project, "rev-parse", "HEAD~3") == git(lab.project, "rev-parse", "origin/work")


def test_a_commit_that_a_fold_empties_goes(lab):
    sh(f"{edit(15, 'line 15')}; rm two")
    fold(lab, {"+line 15": "HEAD~", "-two": "HEAD~"})
    assert subjects(lab) == ["one", "three"]


def test_a_reword_changes_only_the_message(lab):
    sh("echo staged > s; git add s")
    before, about = everything(lab), git(lab.project, "log", ABOUT)
    reword(lab, "HEAD~", "#2 better\n\nWhy.  \n")
    assert git(lab.project, "log", ABOUT) == about.replace("two", "#2 better")
    assert git(lab.project, "log", "-1", "--format=%B", "HEAD~") == "#2 better\n\nWhy."
    lab.cli("redo")
    assert everything(lab) == before


@pytest.mark.parametrize("setting", ["false", "true"])
def test_a_drop_takes_its_lines_out_of_the_files_and_leaves_my_work(lab, setting):
    sh(f"git config core.autocrlf {setting}; rm a; git checkout -q a; chmod 600 a")
    sh("sed -i 's/^line 10/staged/' a; git add a; sed -i 's/^line 20/mine/' a")
    before, text = everything(lab), lab.text("a")
    drop(lab, "HEAD~")
    assert subjects(lab) == ["one", "three"]
    assert lab.text("a") == text.replace("two", "line 15")
    assert (lab.project / "a").stat().st_mode & 0o777 == 0o600
    assert git(lab.project, "status", "-s") == "MM a"
    assert git(lab.project, "diff", "--cached", "--numstat") == "1\t1\ta"
    lab.cli("redo")
    assert everything(lab) == before


def test_taking_back_a_drop_under_a_newer_commit_does_not_claim_the_commit(lab):
    drop(lab, "HEAD~")
    sh("echo later > later; git add later; git commit -qm later")
    assert ", but only in part: updated a;" in lab.plain("redo", "--yes").splitlines()[0]


REFUSALS = {
    "is a merge": "git switch -qc side HEAD~; touch s; git add s; git commit -qm s;"
    "git switch -q -; git merge -q --no-edit side; git branch -qD side",
    "git branch other builds on": "git branch other HEAD~",
    "tag v1 builds on": "git tag v1",
    "is pushed": "git update-ref refs/remotes/origin/work HEAD~",
    "conflicts with": f"{edit(5, 'over')}; git commit -qam over",
    "Uncommitted work in a": edit(5, "mine"),
    "pre-rebase says no": "",
}


@pytest.mark.parametrize("told", REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(lab, told):
    one = git(lab.project, "rev-parse", "HEAD~2")
    sh(REFUSALS[told])
    hook(lab, "pre-rebase", "echo pre-rebase says no; exit 1")
    before = everything(lab)
    with pytest.raises(Refusal, match=told):
        drop(lab, one)
    assert everything(lab) == before


def test_a_fold_past_a_commit_that_wrote_those_lines_is_refused(lab):
    sh(edit(15, "TWO"))
    with pytest.raises(Refusal, match=r"conflicts with .* “two” in a"):
        fold(lab, {"+TWO": "HEAD~2"})


def test_hooks_notes_and_signing_work_as_in_a_rebase(lab):
    sh(f"ssh-keygen -q -t ed25519 -N '' -f {lab.home}/key; git config gpg.format ssh")
    sh(f"git config user.signingkey {lab.home}/key; git config commit.gpgSign true")
    sh("git config notes.rewriteRef refs/notes/commits; git notes add -m noted")
    hook(lab, "commit-msg", 'echo "Checked: yes" >> "$1"')
    hook(lab, "post-rewrite", '(echo "$1"; cat) > .git/rewritten')
    old = git(lab.project, "rev-parse", "HEAD~", "HEAD").split()
    new = [made.commit for made in reword(lab, "HEAD~", "better\n")]
    assert lab.text(".git/rewritten").split() == ["rebase", old[0], new[0], old[1], new[1]]
    assert "Checked: yes" in git(lab.project, "log", "-1", "HEAD~")
    assert all("gpgsig" in git(lab.project, "cat-file", "commit", name) for name in new)
    assert git(lab.project, "notes", "show") == "noted"


def test_git_needs_the_terminal_only_if_something_may_ask(lab):
    assert not habits_in(str(lab.project)).may_ask
    sh("git config hook.mine.command true")
    assert habits_in(str(lab.project)).may_ask


def test_folded_lines_pass_the_pre_commit_hook(lab):
    sh(edit(5, "secret"))
    hook(lab, "pre-commit", "! git diff --cached | grep secret")
    before = everything(lab)
    with pytest.raises(Refusal, match="secret"):
        fold(lab, {"+secret": "HEAD~2"})
    assert everything(lab) == before


def test_a_session_is_told_the_new_names(lab):
    session = lab.run("ONE", bash("true"))
    old = [name[:7] for name in git(lab.project, "rev-parse", "HEAD~", "HEAD").split()]
    (made,) = drop(lab, "HEAD~")
    lab.run("NEXT", on=session)
    assert f"{old[1]} is now {made.commit[:7]}, {old[0]} is gone" in lab.sent


@pytest.mark.parametrize("action", ["fold", "drop"])
def test_a_kill_at_any_write_leaves_all_of_it_or_none(lab, action):
    sh(f"{edit(1, 'ONE')}; {edit(1, 'staged', 'b')}; git add b")

    def act():
        return fold(lab, {"+ONE": "HEAD~2"}) if action == "fold" else drop(lab, "HEAD~")

    start = everything(lab)
    act()
    end = everything(lab)
    lab.cli("redo")
    ignoring = (str(lab.folders.cache), "snapshots.git")
    most = None if os.environ.get("ALL_KILLS") else 8
    for step in each_kill(lab.root, act, most=most, ignoring=ignoring):
        recover(Workspace(lab.folders.data, str(lab.project)))
        assert everything(lab) in (start, end), step
        assert not (lab.project / ".git/index.lock").exists()


@pytest.mark.parametrize("seed", range(4))
def test_each_commit_has_the_files_that_gits_own_rebase_gives(lab, seed):
    rng = random.Random(seed)
    for number, line in enumerate(rng.sample(range(2, 30, 3), 4)):
        move = f"git mv b* b{number}; " * (rng.random() < 0.3)
        sh(f"{edit(line, f'x{number}', 'b*')}; {move} git commit -qam c{number}")
    target, twin = git(lab.project, "rev-parse", f"HEAD~{rng.randrange(4)}"), lab.root / "twin"
    if seed % 2:
        sh(f"cp -a . {twin}; git -C {twin} rebase -q --onto {target}~ {target}")
        drop(lab, target)
    else:
        sh(f"sed -i '$a end' b*; cp -a . {twin}; git -C {twin} commit -qa --fixup {target}")
        sh(f"GIT_SEQUENCE_EDITOR=: git -C {twin} rebase -qi --autosquash main")
        fold(lab, {"+end": target})
    assert git(lab.project, "log", "--format=%T %s") == git(twin, "log", "--format=%T %s")
    assert git(lab.project, "status", "-s") == ""
