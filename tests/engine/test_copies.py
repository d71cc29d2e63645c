"""A copy behaves like the project, and ordinary work in it cannot reach the project."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import bash, git, tree
from tests.support.recorded import recorded
from tests.support.release import running_release
from tests.support.worktree_forks import commit_in, fork_with_work, small_project
from turnback.engine.demo.model import tool
from turnback.storage.claude.in_copy import settings_for_copy
from turnback.storage.folders import find_folders


@pytest.fixture
def session(lab, world):
    return small_project(lab, world)


def shell(folder, command):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def copy_of(lab):
    """A worktree of the project as it is now."""
    made = lab.cli("fork", recorded(lab, "true"), "--worktree")
    return made["id"], Path(made["cwd"])


def checked(lab, fork, command):
    return lab.cli("compare", fork, lab.rows()[fork]["parent"], "--check", command)["a"]["check"]


def branches(project):
    listed = git(project, "for-each-ref", "--format=%(refname:strip=2) %(subject)")
    return dict(line.split(" ", 1) for line in listed.splitlines())


def test_git_in_a_worktree_touches_neither_the_project_nor_another(lab, session):
    lab.put("a.txt", "shelved\n")
    git(lab.project, "stash")
    before = tree(lab.project, skip=())
    (_, one), (_, other) = fork_with_work(lab, session), fork_with_work(lab, session)
    assert git(one, "stash", "list") == ""
    git(one, "stash", "-u")
    git(one, "config", "core.hooksPath", ".husky/_")
    git(one, "switch", "main")
    commit_in(one, "on main")
    git(one, "gc", "-q", "--prune=now")
    assert tree(lab.project, skip=()) == before
    assert (git(other, "stash", "list"), branches(other)) == ("", {"main": "start"})


def test_a_worktree_follows_the_projects_branches_and_outlives_its_gc(lab, session):
    git(lab.project, "branch", "mine")
    git(lab.project, "branch", "gone")
    commit_in(lab.project, "soon amended")
    fork, worktree = fork_with_work(lab, session)
    git(worktree, "switch", "mine")
    commit_in(worktree, "the fork's")
    git(worktree, "switch", "--detach", "main")
    git(worktree, "gc", "-q")
    git(lab.project, "commit", "-q", "--amend", "--allow-empty", "-m", "amended")
    git(lab.project, "branch", "-f", "mine")
    git(lab.project, "branch", "-D", "gone")
    git(lab.project, "reflog", "expire", "--expire=now", "--all")
    git(lab.project, "gc", "-q", "--prune=now")

    assert git(worktree, "log", "--format=%s") == "soon amended\nstart"
    lab.run("Look", on=fork)
    assert branches(worktree) == {"main": "amended", "mine": "the fork's"}


def test_identity_remotes_and_hooks_come_along(lab):
    (lab.home / "work.gitconfig").write_text("[user]\nname = At Work\nemail = w@example.invalid\n")
    rule = f'[includeIf "gitdir:{lab.project}/"]\npath = work.gitconfig\n'
    (lab.home / ".gitconfig").write_text(f"[user]\nname = At Home\n{rule}")
    lab.put(".husky/_/.gitignore", "*\n")
    lab.put(".husky/_/pre-commit", f"#!/bin/sh\ntouch {lab.project}/hooked\n").chmod(0o755)
    lab.commit()
    git(lab.root, "clone", "-q", "--bare", "shop", "upstream")
    git(lab.project, "remote", "add", "origin", "../upstream")
    git(lab.project, "config", "core.hooksPath", ".husky/_")
    _, worktree = copy_of(lab)

    shell(worktree, "git commit -q --allow-empty -m x && git fetch -q origin")
    assert shell(worktree, "git log -1 --format=%an") == "At Work"
    assert ((worktree / "hooked").exists(), (lab.project / "hooked").exists()) == (True, False)


def test_branches_tags_and_the_stash_reach_the_project_and_move_nothing(lab, session):
    fork, worktree = fork_with_work(lab, session)
    git(worktree, "switch", "main")
    commit_in(worktree, "on main")
    git(worktree, "switch", "-c", "fix")
    commit_in(worktree, "fixed")
    git(worktree, "tag", "v1")
    git(worktree, "stash", "-u", "-m", "shelved")
    stash, name = git(worktree, "rev-parse", "stash"), f"turnback/{fork[:8]}"

    assert lab.cli("worktree", "remove", fork)["git_branch"] == "fix"
    kept = {"main": "start", "fix": "fixed", "v1": "fixed", f"{name}-main": "on main"}
    assert branches(lab.project) == kept | {f"{name}-{stash[:7]}": "On fix: shelved"}
    git(lab.project, "fsck", "--strict")


def test_commits_are_not_given_up_in_silence_when_the_project_is_gone(lab, session):
    fork, worktree = fork_with_work(lab, session)
    commit_in(worktree, "only here")
    shutil.rmtree(lab.project / ".git")
    lab.cli("worktree", "remove", fork, status=3)
    assert ".git" in lab.stderr and git(worktree, "log", "--format=%s") == "only here\nstart"


def test_a_fork_of_a_worktree_has_its_commits_after_it_is_gone(lab, session):
    first, worktree = fork_with_work(lab, session)
    recorded(lab, lambda folder: commit_in(folder, "the first's"), on=first)
    second = Path(lab.cli("fork", first, "--worktree")["cwd"])
    shutil.rmtree(worktree)
    assert git(second, "log", "--format=%s") == "the first's\nstart"


def test_no_link_or_path_leads_back(lab):
    (real := lab.root / "shop.env").write_text(f"DB={lab.project}/dev.db\n")
    lab.put(".gitignore", ".env\ndev.db\nkeys/\n")
    lab.put(".worktreeinclude", "keys/\n")
    lab.put("dev.db", "rows")
    lab.put("keys/where", f"{lab.project}/keys\n")
    for name in (".env", "keys/linked"):
        (lab.project / name).symlink_to(real)
    (lab.project / "near").symlink_to("../shop.env")
    (lab.project / "far").symlink_to(lab.project / "dev.db")
    lab.commit()
    os.environ["CACHE"] = f"{lab.project}/dev.db"
    fork, worktree = copy_of(lab)
    before = tree(lab.project), real.read_text()

    assert git(worktree, "status", "--porcelain") == ""
    assert shell(worktree, ". ./.env; cat $DB keys/where") == f"rows{worktree}/keys"
    assert lab.cli("worktree", "remove", fork)["lost"] == []
    litter = ". ./.env; for f in $DB $CACHE far near keys/linked .env; do echo x > $f; done"
    lab.run("Litter", bash(litter), on=fork)
    assert checked(lab, fork, litter)["exit_code"] == 0
    assert (tree(lab.project), real.read_text()) == before


def test_a_recorded_env_is_pointed_at_the_copy_and_is_no_change(lab):
    lab.put(".env", f"DB={lab.project}/dev.db\n")
    fork, worktree = copy_of(lab)
    assert (worktree / ".env").read_text() == f"DB={worktree}/dev.db\n"
    assert lab.cli("adopt", fork)["changed"] == []


@pytest.mark.parametrize("named", ["../common", "../../libs/common"])
def test_a_neighbour_that_a_manifest_names_is_there(lab, named):
    lab.project = lab.project / "web"
    lab.put(f"{named}/version", "1")
    lab.put("../unnamed/secret", "")
    lab.put("app/package.json", json.dumps({"dependencies": {"common": f"file:../{named}"}}))
    fork, worktree = copy_of(lab)
    command = f"cat {named}/version; test ! -e ../unnamed"

    assert shell(worktree, command) == "1"
    assert checked(lab, fork, command)["output"] == "1"
    (worktree.parent / "notes").write_text("made beside it")
    assert lab.cli("delete", fork, "--yes", "--lose-work")["unadopted"] == [
        f"{worktree.parent}/notes"
    ]
    assert lab.text(f"{named}/version") == "1"


def test_a_macs_data_folder_puts_no_space_in_the_path(lab):
    os.environ.pop("TURNBACK_HOME", None)
    os.environ["XDG_DATA_HOME"] = str(lab.home / "Application Support")
    lab.folders = find_folders()
    lab.put("a", "a")
    fork, worktree = copy_of(lab)
    (worktree / "work").write_text("work")
    lab.cli("worktree", "remove", fork)
    lab.cli("gc", "--keep-days", 0)
    assert " " not in str(worktree) and lab.cli("adopt", fork)["changed"] == ["work"]


def test_sparse_filtered_and_large_files_do_not_look_changed(lab):
    lab.configure("[snapshots]\nmax_file_mb = 0.001\n")
    git(lab.project, "init", "-q")
    git(lab.project, "config", "filter.rot.clean", "tr a-z n-za-m")
    git(lab.project, "config", "filter.rot.smudge", "tr n-za-m a-z")
    files = {".gitattributes": "*.rot filter=rot", "in/a.rot": "text", "out/b": "b"}
    for name, text in (files | {"in/large": "x" * 2000}).items():
        lab.put(name, text)
    lab.commit()
    git(lab.project, "sparse-checkout", "set", "in")
    made = lab.cli("fork", lab.run("Look", bash("true")), "--after", 0, "--worktree")
    assert (git(made["cwd"], "status", "--porcelain"), made["notices"]) == ("", [])
    assert checked(lab, made["id"], "git status -s; ls")["output"] == "in\n"


def test_claude_has_the_projects_instructions_memory_and_rules(lab):
    lab.project = lab.project / "web"
    key = "".join(c if c.isalnum() else "-" for c in str(lab.project))
    memory = lab.folders.projects / key / "memory/MEMORY.md"
    places = {"quokka": "CLAUDE.local.md", "wombat": ".claude/CLAUDE.md", "numbat": "../CLAUDE.md"}
    for word, name in (places | {"bilby": memory}).items():
        lab.put(name, f"Say {word}.")
    lab.put(".gitignore", ".claude/\nCLAUDE.local.md\n.env\n")
    lab.put(".env", "KEY=zebra\n")
    lab.commit()
    made = lab.cli("fork", recorded(lab, "true"), "--after", 0, "--worktree")
    rules = {"permissions": {"deny": [f"Read(/{lab.project}/.env)"]}}
    (lab.folders.claude / "settings.json").write_text(json.dumps(rules))

    lab.run("Read", tool("Read", file_path=f"{made['cwd']}/.env"), on=made["id"])
    told = json.dumps(lab.model.requests[-1])
    assert [word for word in (*places, "bilby", "zebra") if word in told] == [*places, "bilby"]


@pytest.mark.parametrize(
    ("rule", "in_copy"),
    [
        ("Read(~/code/shop/.env)", ["Read(//copy/.env)"]),
        ("Edit(~/code/*/secrets/**)", ["Edit(//copy/secrets/**)"]),
        ("Read(~/**/*.pem)", ["Read(//copy/**/*.pem)"]),
        ("Read(~/linked/shop/.env)", ["Read(//copy/.env)"]),
        ("Read(~/code)", ["Read(//copy/**)"]),
        ("Read(~/code/shop-two/.env)", []),
        ("Read(/keys/**)", ["Read(//copy/keys/**)"]),
        ("Read(./.env)", ["Read(./.env)"]),
        ("Bash(rm ~/code/shop/*)", ["Bash(rm /copy/*)"]),
    ],
)
def test_a_rule_that_names_the_project_names_the_copy(lab, rule, in_copy):
    lab.project = lab.home / "code/shop"
    lab.put(".claude/settings.local.json", json.dumps({"permissions": {"deny": [rule]}}))
    (lab.home / "linked").symlink_to("code")
    project = str(lab.project)
    settings = settings_for_copy(lab.folders.claude, project, project, {project: "/copy"})
    assert settings["permissions"]["deny"] == in_copy


def test_linked_worktrees_of_the_last_release_go_on_with_repositories_of_their_own(lab, session):
    (lab.root / "release").mkdir()
    with running_release("ed88b84", lab.root / "release") as release:
        used, deleted, removed = (
            json.loads(release(["fork", session.id, "--worktree", "--json"])[1]) for _ in range(3)
        )
        for fork in (used, deleted, removed):
            commit_in(fork["cwd"], fork["id"])
            Path(fork["cwd"], "work").write_text("work")
        assert release(["worktree", "remove", removed["id"]])[0] == 0
    git(used["cwd"], "add", "work")
    shutil.rmtree(deleted["cwd"])

    lab.run("Go", bash("git status -s > status; git config user.name fork"), on=used["id"])
    assert Path(used["cwd"], "status").read_text() == "A  work\n?? status\n"
    assert "fork" not in lab.text(".git/config")
    assert lab.cli("adopt", removed["id"])["changed"] == ["work"]
    for fork in (used, deleted, removed):
        lab.cli("delete", fork["id"], "--yes", "--lose-work")
        assert branches(lab.project)[f"turnback/{fork['id'][:8]}"] == fork["id"]
    assert list(lab.project.glob(".git/worktrees/*")) == []
    assert list(lab.folders.data.glob("worktrees/shop*")) == []
