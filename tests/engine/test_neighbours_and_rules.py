"""A copy has its own neighbours, and the project's deny rules hold in it for any `claude`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import bash, git, tree
from tests.support.recorded import recorded
from turnback.engine.demo.model import tool

LOCAL = ".claude/settings.local.json"


@pytest.fixture
def common(lab):
    """A repository beside the project, which a manifest names."""
    lab.project = lab.project / "web"
    folder = lab.put("../common/lib.py", "old\n").parent
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "start")
    lab.put("requirements.txt", "-e ../common\n")
    lab.put(".gitignore", "node_modules\n.env\n")
    lab.commit()
    return folder


def worktree_of(lab):
    made = lab.cli("fork", recorded(lab, "true"), "--worktree")
    return made["id"], Path(made["cwd"])


def checked(lab, fork, command):
    parent = lab.rows()[fork]["parent"]
    return lab.cli("compare", fork, parent, "--check", command, "--again")["a"]["check"]


def deny(lab, *rules):
    lab.folders.claude.mkdir(exist_ok=True)
    (lab.folders.claude / "settings.json").write_text(json.dumps({"permissions": {"deny": rules}}))


def test_an_agent_writes_only_its_own_neighbour_and_that_work_is_named(lab, common):
    before = tree(common, skip=())
    fork, worktree = worktree_of(lab)
    write = tool("Write", file_path=f"{worktree}/../common/new.py", content="new\n")
    flags = ("--allow", "Bash", "--allow", "Write")
    lab.run("Work", bash("echo broken > ../common/lib.py"), write, on=fork, flags=flags)
    own = worktree.parent / "common"
    assert [(own / name).read_text() for name in ("lib.py", "new.py")] == ["broken\n", "new\n"]
    assert tree(common, skip=()) == before
    told = lab.cli("adopt", fork, "--dry-run")["notices"]
    assert "neighbour_changed" in [notice["kind"] for notice in told]
    lab.cli("delete", fork, "--yes", status=3)
    assert lab.cli("delete", fork, "--yes", "--lose-work")["unadopted"] == [str(own)]


def test_no_link_or_setting_leads_a_worktree_or_a_check_to_a_real_neighbour(lab, common):
    lab.put("../base/version", "1\n")
    lab.put("../assets/logo", "logo\n")
    lab.put("../common/requirements.txt", "-e ../base\n")
    lab.put(".env", f"COMMON={common}\n")
    (common / "itself").symlink_to(common)
    (lab.project / "node_modules").mkdir()
    (lab.project / "node_modules/common").symlink_to("../../common")
    (lab.project / "relative").symlink_to("../common")
    (lab.project / "absolute").symlink_to(common.with_name("assets"))
    ways = "node_modules/common relative absolute ../common/itself ../common/../base $COMMON"
    command = f"set -e; . ./.env; for way in {ways}; do echo x > $way/made; done; "
    command += "git -C ../common branch made; cat ../base/version"
    before = tree(lab.project.parent, skip=("web",))

    fork, worktree = worktree_of(lab)
    assert subprocess.check_output(command, shell=True, cwd=worktree) == b"1\n"
    assert checked(lab, fork, command)["output"] == "1\n"
    assert tree(lab.project.parent, skip=("web",)) == before


def test_each_check_starts_from_todays_neighbour(lab, common):
    fork, _ = worktree_of(lab)
    command = "cat ../common/*.py; echo spoilt | tee ../common/lib.py > ../common/more.py"
    assert checked(lab, fork, command)["output"] == "old\n"
    (common / "added.py").write_text("added\n")
    assert checked(lab, fork, command)["output"] == "added\nold\n"


def test_a_neighbour_that_was_only_used_is_no_work_to_lose(lab, common):
    fork, worktree = worktree_of(lab)
    (common / "lib.py").write_text("moved on\n")
    (worktree.parent / "common/__pycache__").mkdir()
    git(worktree.parent / "common", "status")
    assert lab.cli("delete", fork, "--yes")["unadopted"] == []


def test_a_neighbour_that_is_too_large_is_named_and_not_linked(lab, common, monkeypatch):
    monkeypatch.setattr("turnback.storage.copies.placing.MOST_BYTES", -1)
    made = lab.cli("fork", recorded(lab, "true"), "--worktree")
    assert [notice["kind"] for notice in made["notices"]] == ["neighbour_missing"]
    assert not Path(made["cwd"]).with_name("common").exists()


def test_restoring_a_worktree_replaces_the_link_of_an_earlier_release(lab, common):
    fork, worktree = worktree_of(lab)
    own = worktree.with_name("common")
    own.rename(lab.root / "aside")
    own.symlink_to(common)
    lab.cli("worktree", "remove", fork)
    lab.cli("worktree", "restore", fork)
    assert not own.is_symlink() and (own / "lib.py").read_text() == "old\n"


def test_plain_claude_in_a_worktree_obeys_the_projects_deny_rules(lab, common):
    lab.put(".env", "KEY=zebra\n")
    lab.put("later", "okapi\n")
    lab.put("open", "wombat\n")
    lab.put("../common/key", "quokka\n")
    rules = [f"Read(/{lab.project}/.env)", f"Read(/{common}/key)"]
    deny(lab, *rules)
    fork, worktree = worktree_of(lab)
    deny(lab, *rules, f"Read(/{lab.project}/later)")
    lab.run("Renews the rules", on=fork)

    names = (".env", "later", "../common/key", "open")
    reads = [tool("Read", file_path=str((worktree / name).resolve())) for name in names]
    lab.sdk("READ", reads, cwd=worktree, allowed_tools=["Read"])
    assert [word for word in ("zebra", "okapi", "quokka", "wombat") if word in lab.sent] == [
        "wombat"
    ]


@pytest.mark.parametrize("own_file", ["none", "untracked", "ignored", "tracked", "no repository"])
def test_carried_rules_are_no_work_of_the_fork(lab, own_file):
    lab.put("a", "a\n")
    if own_file == "ignored":
        lab.put(".gitignore", ".claude/\n")
    if own_file in ("none", "untracked"):
        lab.commit()
    if own_file != "none":
        lab.put(LOCAL, '{"permissions": {"allow": ["Bash(ls)"], "deny": []}}')
    if own_file in ("ignored", "tracked"):
        lab.commit()
    deny(lab, f"Read(/{lab.project}/a)")
    before = lab.tree()
    fork, worktree = worktree_of(lab)

    permissions = json.loads((worktree / LOCAL).read_text())["permissions"]
    assert permissions["deny"] == [f"Read(/{worktree}/a)"]
    assert ("allow" in permissions) == (own_file != "none")
    if own_file != "no repository":
        assert git(worktree, "status", "--porcelain") == ""
    assert lab.cli("adopt", fork)["changed"] == []
    assert lab.cli("worktree", "remove", fork)["lost"] == []
    lab.cli("worktree", "restore", fork)
    assert json.loads((worktree / LOCAL).read_text())["permissions"] == permissions
    assert lab.cli("delete", fork, "--yes")["unadopted"] == []
    assert lab.tree() == before


def test_rules_are_not_written_through_a_link(lab):
    shared = lab.home / "shared"
    shared.mkdir()
    lab.project = lab.project / "web"
    lab.put("a", "a\n")
    (lab.project / ".claude").symlink_to(shared)
    lab.commit()
    deny(lab, f"Read(/{lab.project}/a)")
    made = lab.cli("fork", recorded(lab, "true"), "--worktree")
    assert [notice["kind"] for notice in made["notices"]] == ["rules_not_carried"]
    assert list(shared.iterdir()) == []
