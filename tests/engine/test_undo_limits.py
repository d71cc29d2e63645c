"""What undo cannot take back is named: repositories, the index, commits, unread files, damage."""

from tests.support.lab import git, tree
from tests.support.recorded import recorded
from turnback.storage.capture import git_state
from turnback.storage.workspace.directory import Workspace

COMMIT = "git -c user.name=t -c user.email=t@example.invalid commit -qm work"


def kinds(result):
    return [(notice["kind"], *notice["paths"]) for notice in result["notices"]]


def test_repositories_that_were_removed_or_moved_are_named_and_never_written(lab):
    for name in ("lib", "old"):
        lab.put(f"{name}/x", name)
        git(lab.project / name, "init", "-q")
    lab.put(".hg/branch", "default")
    session = recorded(lab, "rm -rf lib; mv old new; echo other > .hg/branch", prompt="WORK")
    moved = tree(lab.project / "new/.git")
    told = kinds(lab.cli("undo", session))
    assert ("repository_gone", "lib/.git", "old/.git") in told
    assert ("repository_stays", "new/.git") in told
    assert [lab.text(name) for name in ("lib/x", "old/x", ".hg/branch")] == [
        "lib",
        "old",
        "other\n",
    ]
    assert tree(lab.project / "new/.git") == moved


def test_removing_the_workspaces_own_repository_is_named(lab):
    lab.commit()
    session = recorded(lab, "sh -c 'rm -rf .g?t'", prompt="WORK")
    assert ("repository_gone", ".git") in kinds(lab.cli("undo", session, "--yes", status=3))


def test_staging_is_named_and_a_refresh_or_a_whole_commit_is_not(lab):
    lab.put("a", "1\n")
    lab.commit()
    session = recorded(lab, "echo 2 >> a; git add a", prompt="STAGE")
    assert kinds(lab.cli("undo", session, "--dry-run")) == [("still_staged", "a")]
    recorded(
        lab, "touch -d 2001-01-01 a b; git update-index --refresh", on=session, prompt="REFRESH"
    )
    assert kinds(lab.cli("undo", session, "--dry-run")) == []
    recorded(lab, COMMIT, on=session, prompt="ONLY COMMIT")
    assert kinds(lab.cli("undo", session, "--dry-run")) == [
        ("idle_turns",),
        ("commit_stays",),
        ("git_passed",),
    ]
    rewound = lab.cli("rewind", session, "--before", 2)
    assert kinds(rewound) == [("commit_stays",)]
    assert git(lab.project, "rev-parse", "--short=7", "HEAD") in rewound["notes"][0]


def test_git_is_asked_for_its_state_only_when_that_may_have_changed(lab, monkeypatch):
    monkeypatch.setattr(git_state, "is_settled", lambda _: True)
    workspace = Workspace(lab.folders.data, str(lab.project))
    lab.commit()
    for command, key in (
        ("add a", "staged/a"),
        ("branch deep/b", "refs/heads/deep/b"),
        ("stash", "stash"),
    ):
        lab.put("a", "1")
        assert key not in git_state.git_state_now(workspace)
        git(lab.project, *command.split())
        assert key in git_state.git_state_now(workspace)
    monkeypatch.delattr(git_state, "read_state")
    assert "stash" in git_state.git_state_now(workspace)


def test_lost_snapshots_are_named_when_undo_falls_back_to_checkpoints(lab):
    session = lab.run("WORK", lab.write("a", "1"))
    for saved in lab.folders.data.glob("snapshots.git/objects/??/*"):
        saved.unlink()
    undone = lab.cli("undo", session)
    assert (undone["changed"], kinds(undone)) == (["a"], [("snapshots_failed",)])
    assert "snapshots.git" in undone["uncovered"][0]
