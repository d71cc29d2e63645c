"""Checking every commit: of a git branch, of a rewriting, and of a split."""

import asyncio
import subprocess

import pytest

from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.engine.review.checking_commits import check_branch, check_rewriting
from turnback.engine.review.review import read_review
from turnback.engine.review.rewriting import Fold, plan_drop, plan_fold
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.workspace.directory import Workspace

SHOW = "echo $(find . -name .git -prune -o ! -name . -print | sort) $(cat a)"


def sh(command):
    subprocess.run(command, shell=True, check=True)


@pytest.fixture(autouse=True)
def project(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", "0\n")
    lab.commit()


@pytest.fixture
def branch():
    sh("git switch -qc work; echo 1 > a; mkdir d; echo > d/old; git add -A; git commit -qm one")
    sh("git rm -qr d; ln -s a link; git add -A; git commit -qm two")
    sh("echo unfinished > a; mkdir new; echo > new/untracked; echo > staged; git add staged")


def verdicts(lab, check):
    async def run():
        await (catalog := Catalog()).refresh()
        review = await read_review(catalog, Workspace(lab.folders.data, str(lab.project)))
        return [verdict async for verdict in await check(review)]

    return asyncio.run(run())


def shown(found):
    return [(one.subject, one.checked.output.strip()) for one in found]


def in_git(lab):
    return {p: p.read_bytes() for p in (lab.project / ".git").rglob("*") if p.is_file()}


def test_each_commit_is_checked_with_only_its_own_files_and_then_remembered(lab, branch):
    async def check(review):
        return check_branch(review, "main", f"{SHOW}; git status -s; test -e d", phrases.append)

    phrases, before = [], in_git(lab)
    found = verdicts(lab, check)
    assert shown(found) == [("one", "./a ./d ./d/old 1"), ("two", "./a ./link 1")]
    assert [one.checked.passed for one in found] == [True, False]
    assert [one.commit for one in found] == git(lab.project, "rev-parse", "@~", "@").split()
    assert "checking 2 of 2: running" in [doing.text for doing in phrases]
    assert in_git(lab) == before
    sh("echo more > a; echo > another")
    assert [one.checked.remembered for one in verdicts(lab, check)] == [True, True]


def test_a_rewriting_is_checked_as_it_would_be_without_writing_to_git(lab, branch):
    async def fold(review):
        file, target = review.files["a"], git(lab.project, "rev-parse", "@~")
        rewriting = await plan_fold(review, [Fold(target, {"a": file.pick(file.hunks)})])
        return check_rewriting(review, rewriting, SHOW, print)

    before = in_git(lab)
    assert shown(verdicts(lab, fold)) == [
        ("one", "./a ./d ./d/old unfinished"),
        ("two", "./a ./link unfinished"),
    ]
    assert in_git(lab) == before

    async def drop(review):
        return check_rewriting(review, plan_drop(review, "@~"), SHOW, print)

    sh("git commit -qam three")
    assert shown(verdicts(lab, drop)) == [("three", "./a ./d ./d/old ./staged unfinished")]


def test_in_a_split_a_commit_that_fails_joins_the_next(lab):
    for name in ("caller", "helper", "manual"):
        recorded(lab, f"echo {name} > {name}", prompt=f"Add the {name}")
    refused = lab.cli("commit", "--split", "session", "--check", "test ! -e manual", status=3)
    assert "“Add the manual”, so nothing was committed" in refused["error"]
    assert git(lab.project, "rev-list", "--count", "@") == "1"

    done = lab.cli("commit", "--split", "session", "--check", "test -e helper")
    assert [one["files"] for one in done["commits"]] == [["caller", "helper"], ["manual"]]
    assert [notice["kind"] for notice in done["notices"]] == ["joins_the_next"]
    assert "Add the helper" in git(lab.project, "log", "-1", "--format=%b", "@~")


def test_nothing_is_committed_on_a_head_that_was_not_checked(lab):
    recorded(lab, "echo 1 > b")
    (script := lab.root / "meanwhile").write_text(f"git -C {lab.project} commit --allow-empty -mx")
    refused = lab.cli("commit", "--split", "session", "--check", f"sh {script}", status=3)
    assert "HEAD has moved" in refused["error"]
    assert git(lab.project, "status", "-s") == "?? b"
