"""What may be a person's save goes into a session's commit only once it is kept."""

import os

import pytest

from tests.support.lab import git
from tests.support.recorded import Slow, recorded
from turnback.engine.review.checking_commits import trees_of_series
from turnback.engine.review.review import read_review
from turnback.engine.review.series import Draft
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.check import check_project
from turnback.engine.trials.check_command import remembered_command
from turnback.storage.workspace.directory import Workspace

BASE = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture(autouse=True)
def project(lab):
    lab.set_git_identity()
    for name in ("a", "shortened", "gone"):
        lab.put(name, BASE)
    lab.commit()
    os.chdir(lab.project)


def save(folder):
    (folder / "a").write_text((folder / "a").read_text().replace("two\n", "two\nmine\n"))
    (folder / "shortened").write_text(BASE.replace("line 5\n", ""))
    (folder / "gone").unlink()
    (folder / "empty").touch()


@pytest.mark.parametrize("by", ["session", "turn", None])
def test_unsure_lines_stay_until_they_are_kept(lab, by):
    session = recorded(lab, "sed -i '2s/.*/two/' a", Slow(save))
    flags = ("--split", by) if by else ("--session", session)
    (notice,) = lab.cli("commit", *flags)["notices"]
    assert (notice["kind"], notice["paths"]) == ("unsure", ["a", "empty", "gone", "shortened"])
    assert git(lab.project, "show", "--format=", "--numstat") == "1\t1\ta"
    assert "until you keep it" in lab.cli("commit", *flags, status=3)["error"]

    hunks = [hunk for file in lab.cli("review")["files"] for hunk in file["hunks"]]
    assert {author["by"] for hunk in hunks for author in hunk["authors"]} == {"unsure"}
    lab.cli("review", *(f"--keep={hunk['id']}" for hunk in hunks))
    assert lab.cli("commit", *flags)["notices"] == []
    assert git(lab.project, "status", "--porcelain") == ""


async def test_what_is_kept_can_be_checked_where_no_session_has_run(lab):
    lab.put("in", "1\n"), lab.put("out", "1\n")
    catalog, workspace = Catalog(), Workspace(lab.folders.data, str(lab.project))
    await catalog.refresh()
    review = await read_review(catalog, workspace)
    file, command = review.files["in"], "test -f in -a -f a -a ! -e out"
    (tree,) = trees_of_series(review, [Draft({"in": file.pick(file.hunks)}, "")])
    assert (await check_project(catalog, workspace, tree, command, lambda _: None)).passed
    assert remembered_command(catalog, workspace) == command


def test_commit_checks_where_no_session_has_run(lab):
    lab.put("new", "1\n")
    hunk = lab.cli("review")["files"][0]["hunks"][0]["id"]
    lab.cli("commit", "--hunk", hunk, "--check", "false", status=3)
    assert lab.cli("commit", "--hunk", hunk, "--check", "test -f new")["commits"]


def test_a_name_with_a_newline_has_its_author(lab):
    session = recorded(lab, lambda folder: (folder / "x\ny").write_text("1\n"))
    assert lab.cli("review")["files"][0]["hunks"][0]["authors"][0]["id"] == session
