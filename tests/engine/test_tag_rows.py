"""Undo's rows for tags, and for a HEAD that is on no git branch."""

import json

import pytest

from tests.engine.test_git_rows import everything, plain_repo, repo, rows, sh  # noqa: F401
from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.storage.capture import git_state
from turnback.storage.workspace.directory import Workspace


@pytest.mark.usefixtures("repo")
def test_tags_come_back_and_go_again(lab):
    sh(lab, "git tag -am note deleted; git tag moved HEAD~; git pack-refs --all")
    before, head = everything(lab), git(lab.project, "rev-parse", "--short=7", "HEAD")
    session = recorded(
        lab, "git tag -d deleted", "git tag -f moved", "git commit -qm x; git tag v2"
    )
    after = everything(lab)
    assert rows(lab.cli("undo", session, "--git")) == [
        f"move main back to {head}",
        "restore the tag deleted",
        "move the tag moved back",
        "delete the tag v2",
        "stage a again",
    ]
    assert everything(lab) == before
    lab.cli("redo", session)
    assert everything(lab) == after


@pytest.mark.usefixtures("plain_repo")
def test_a_tag_that_i_have_set_since_stays(lab):
    sh(lab, "git tag v1")
    session = recorded(lab, "git tag -d v1; touch x")
    sh(lab, "git tag v1 side")
    assert "v1 has moved since" in lab.plain("undo", session, "--git") + lab.stderr
    assert git(lab.project, "rev-parse", "v1") == git(lab.project, "rev-parse", "side")


@pytest.mark.usefixtures("plain_repo")
def test_a_commit_on_a_detached_head_is_no_switch(lab):
    sh(lab, "git checkout -q --detach")
    head = git(lab.project, "rev-parse", "--short=7", "HEAD")
    session = recorded(lab, "git commit -qm x")
    assert rows(lab.cli("undo", session, "--git"))[0] == f"move HEAD back to {head}"


@pytest.mark.usefixtures("plain_repo")
def test_a_state_remembered_without_tags_does_not_make_them_the_turns(lab, monkeypatch):
    sh(lab, "git tag mine")
    workspace = Workspace(lab.folders.data, str(lab.project))
    monkeypatch.setattr(git_state, "is_settled", lambda _: True)
    state = git_state.git_state_now(workspace)
    del state["refs/tags/mine"]
    memory = workspace.folder / "git-state"
    unversioned = memory.read_text().split()[0].rpartition(":")[2]
    memory.write_text(f"{unversioned} {workspace.store.put(json.dumps(state).encode())}")
    assert "refs/tags/mine" in git_state.git_state_now(workspace)


@pytest.mark.usefixtures("plain_repo")
def test_a_fetched_tag_is_not_the_turns_to_delete(lab):
    sh(lab, "git clone -q . ../up && git -C ../up tag v9 && git remote add up ../up")
    session = recorded(lab, "git fetch -q up; touch x")
    assert git(lab.project, "tag") == "v9"
    assert rows(lab.cli("undo", session, "--git")) == []
