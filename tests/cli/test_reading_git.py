"""Reading git writes nothing, runs no hook, and comes out the same under any settings."""

import os
import shutil
import subprocess
import tempfile

import pytest

from tests.support.counting import counted
from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.engine.files.versions.paths import paths_on_disk
from turnback.engine.runs.mentions import mentionable
from turnback.storage.git.checkout import checked_out
from turnback.storage.git.repository import operation_under_way
from turnback.storage.git.state import entries_of
from turnback.storage.git.status import differing_paths

LINES = "1\n2\n3\n"
LONG_AGO = 10**9


def sh(command):
    subprocess.run(command, shell=True, check=True)


def use_new_git(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ.get('PYTEST_NEW_GIT', '')}:{os.environ['PATH']}")


def start(lab, ref_format="files"):
    lab.set_git_identity()
    if ref_format == "reftable":
        asked = ["git", "init", "-q", "--ref-format=reftable", "--initial-branch=main"]
        if subprocess.run(asked, capture_output=True).returncode:
            pytest.skip("needs git 2.45, on PATH or in the folder that PYTEST_NEW_GIT names")
    for name in ("a", "b", "in/c", "out/d", "out/deep/e"):
        lab.put(name, LINES)
    lab.commit()


def reviewed(lab, *flags):
    """By path, the lines that were added or removed."""
    return {
        file["path"]: [line for h in file["hunks"] for line in h["lines"] if line[0] in "+-"]
        for file in lab.cli("review", *flags)["files"]
    }


def aged_git_folder(lab):
    for path in (lab.project / ".git", *(lab.project / ".git").rglob("*")):
        os.utime(path, (LONG_AGO, LONG_AGO))
    return git_folder_now(lab)


def git_folder_now(lab):
    """Whenever git reads a split index, it sets the time of the shared part, to keep it alive."""
    return {
        str(path.relative_to(lab.project)): (
            path.name.startswith("sharedindex.") or path.stat().st_mtime_ns,
            path.is_file() and path.read_bytes(),
        )
        for path in (lab.project / ".git", *(lab.project / ".git").rglob("*"))
    }


def written_since(lab, before):
    return sorted({path for path, _ in before.items() ^ git_folder_now(lab).items()})


SETUPS = {
    "plain": "true",
    "split index": "git config core.splitIndex true; git update-index --split-index",
    "untracked cache": "git config core.untrackedCache true; git status -s",
    "many files": "git config feature.manyFiles true; git update-index --index-version 4",
    "sparse index": "git sparse-checkout set --cone --sparse-index in",
    "reftable": "true",
    "lfs": "git lfs install; git lfs track b; git add --renormalize .; git commit -qm lfs",
}


@pytest.mark.parametrize("setup", SETUPS)
def test_a_review_writes_nothing_into_git_and_runs_no_hook(lab, monkeypatch, setup):
    use_new_git(monkeypatch)
    if setup == "lfs" and not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs, on PATH or in the folder that PYTEST_NEW_GIT names")
    start(lab, setup)
    sh(SETUPS[setup])
    recorded(lab, "echo 4 >> in/c; git add in/c; sed -i s/2/X/ b; echo new > n; touch a")
    ran = lab.root / "ran"
    hook = lab.put(".git/hooks/post-index-change", f"#!/bin/sh\necho $0 >> {ran}\n")
    hook.chmod(0o755)
    sh(f"git config core.fsmonitor {hook}; git config hook.mine.command {hook}")
    sh("git config hook.mine.event post-index-change")
    before = aged_git_folder(lab)

    found = reviewed(lab)
    assert (found["b"], found["in/c"], found["n"]) == (["-2", "+X"], ["+4"], ["+new"])
    assert reviewed(lab, "--since", "HEAD") == found
    assert written_since(lab, before) == []
    assert not ran.exists()


HOSTILE = """
[log]
showSignature = true
decorate = full
follow = true
date = relative
abbrevCommit = true
showRoot = false
[color]
ui = always
diff = always
status = always
branch = always
[diff]
renames = copies
noprefix = true
relative = true
external = false
ignoreSubmodules = all
orderFile = /nowhere
[status]
showUntrackedFiles = no
renames = copies
short = true
branch = true
showStash = true
[core]
quotePath = true
abbrev = 4
pager = false
[format]
pretty = oneline
[notes]
displayRef = refs/notes/*
[i18n]
logOutputEncoding = UTF-16
commitEncoding = ISO-8859-1
[tag]
sort = -creatordate
[branch]
sort = -refname
[column]
ui = always
"""
HOSTILE_VARIABLES = {
    "LC_ALL": "C.UTF-8",
    "LANGUAGE": "de",
    "GIT_ICASE_PATHSPECS": "1",
    "GIT_GLOB_PATHSPECS": "1",
    "GIT_EXTERNAL_DIFF": "false",
    "GIT_TRACE": "1",
    "GIT_CONFIG": os.devnull,
    "GIT_CONFIG_PARAMETERS": "'log.showSignature=true' 'status.branch=true'",
}


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_no_setting_changes_how_git_is_read(lab, monkeypatch):
    start(lab)
    key, signers = lab.home / "key", lab.home / "signers"
    sh(f"ssh-keygen -q -t ed25519 -N '' -f {key}; echo pat $(cat {key}.pub) > {signers}")
    sh(f"git config gpg.format ssh; git config user.signingkey {key}")
    sh(f"git config gpg.ssh.allowedSignersFile {signers}; git config commit.gpgSign true")
    sh("git config core.fileMode false; git commit -q --amend -m signed; git notes add -m note")
    sh("echo shelved >> a; git stash -q")
    first = git(lab.project, "rev-parse", "HEAD")
    calm = (lab.project / ".git/config").read_text()
    for config in (lab.home / ".gitconfig", lab.project / ".git/config"):
        config.write_text(config.read_text() + HOSTILE)
    with monkeypatch.context() as patch:
        for name, value in HOSTILE_VARIABLES.items():
            patch.setenv(name, value)
        commit = "env -u GIT_ICASE_PATHSPECS git -c diff.orderFile=/dev/null commit -qam Vier"
        session = recorded(lab, "echo 4 >> a", f"{commit}; git tag v1; git branch später")
        sh("echo neu > 'ä b'; mv b moved; echo mine >> in/c; chmod +x in/c")

        mine = {"moved": [], "ä b": ["+neu"]}
        assert reviewed(lab) == mine | {"in/c": ["+mine"]}
        assert len(lab.cli("review")["files"][0]["hunks"]) == 1  # of in/c, whose mode is no change
        assert reviewed(lab, "--since", first) == mine | {"in/c": ["+mine"], "a": ["+4"]}
        assert [line["id"] for line in lab.cli("blame", "a")] == [None] * 3 + [session]
        lab.cli("undo", session, "--git", "--yes")

    (lab.project / ".git/config").write_text(calm)
    (lab.home / ".gitconfig").write_text("")
    assert lab.text("a") == LINES
    assert git(lab.project, "rev-parse", "HEAD") == first
    refs = git(lab.project, "for-each-ref", "--format=%(refname)").split()
    assert refs == ["refs/heads/main", "refs/notes/commits", "refs/stash"]


@pytest.mark.parametrize(("end", "processes"), [("\n", 5), ("\r\n", 8)])
@pytest.mark.parametrize("files", [1, 30])
def test_a_review_takes_as_many_processes_for_many_files(lab, files, end, processes):
    for number in range(files):
        lab.put(f"f{number}", LINES)
    start(lab)
    sh("git config core.autocrlf input")
    longer = f"{LINES}4\n".replace("\n", end)
    recorded(lab, lambda _: [lab.put(f"f{number}", longer) for number in range(files)])

    with counted() as cost:
        assert [len(lines) for lines in reviewed(lab).values()] == [1] * files
    assert len(cost.git_runs) == processes


@pytest.mark.parametrize("autocrlf", ["false", "input", "yes"])
def test_line_ends_are_a_change_exactly_where_git_says_so(lab, autocrlf):
    attributes = ["", "text", "-text", "text=auto", "eol=lf", "eol=crlf", "text=auto eol=crlf"]
    attributes += ["crlf", "-crlf", "binary"]
    ends = {"lf": ("\n", "\r\n"), "crlf": ("\r\n", "\n")}
    names = {f"{n}.{kind}": kind for n in range(len(attributes)) for kind in ends}
    for name, kind in names.items():
        lab.put(name, LINES.replace("\n", ends[kind][0]))
    start(lab)
    lab.put(".git/info/attributes", "".join(f"{n}.* {a}\n" for n, a in enumerate(attributes)))
    sh(f"git config core.autocrlf {autocrlf}")
    for name, kind in names.items():
        lab.put(name, LINES.replace("\n", ends[kind][1]))

    found = set(reviewed(lab))
    git(lab.project, "add", ".")
    assert found == set(git(lab.project, "diff", "--cached", "--name-only").split())


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_a_marked_path_is_passed_over_even_with_something_staged(lab, mark):
    start(lab)
    sh(f"echo staged >> a; git add a; git update-index {mark} a b")
    sh("echo private | tee -a a b; echo 4 >> in/c")
    assert reviewed(lab) == {"in/c": ["+4"]}
    assert differing_paths(str(lab.project)) == {"in/c"}


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_files_outside_a_sparse_checkout_are_not_deleted(lab, index):
    start(lab)
    sh("echo 4 | tee -a in/c out/deep/e; git commit -qam four")
    sh(f"git sparse-checkout set --cone {index} in")
    assert reviewed(lab) == {}
    assert reviewed(lab, "--since", "HEAD~") == {"in/c": ["+4"]}
    sh("git reset -q --soft HEAD~")
    assert reviewed(lab) == {"in/c": ["+4"]}
    assert mentionable(str(lab.project)) == ["a", "b", "in/c"]


def test_a_branch_with_no_commit_yet_is_read_since_another(lab):
    start(lab)
    sh("git checkout -q --orphan fresh; git rm -qf b; echo 4 >> a")
    assert reviewed(lab, "--since", "main") == {"a": ["+4"], "b": ["-1", "-2", "-3"]}


def test_the_pickers_offer_no_globally_ignored_file(lab):
    start(lab)
    (lab.home / "ignore").write_text("*.secret\n")
    sh("git config --global core.excludesFile ~/ignore; touch new in/key.secret; rm b")
    there = ["a", "in/c", "new", "out/d", "out/deep/e"]
    assert mentionable(str(lab.project)) == there
    assert mentionable(str(lab.project / "in")) == ["c"]
    assert paths_on_disk(str(lab.project)) == sorted([*there, "b"])


@pytest.mark.parametrize("ref_format", ["files", "reftable"])
@pytest.mark.parametrize("verb", ["cherry-pick", "revert"])
def test_a_pick_is_under_way_until_its_last_commit(lab, monkeypatch, ref_format, verb):
    use_new_git(monkeypatch)
    start(lab, ref_format)
    root = str(lab.project)
    sh("for n in 1 2 3; do echo $n > a; git commit -qam $n; git tag v$n; done")
    sh(f"! git {verb} v1")
    assert operation_under_way(root) == verb
    sh(f"git {verb} --abort; ! git {verb} v1 v2")
    sh("echo settled > a; git commit -qam settled")
    assert operation_under_way(root) == verb
    sh(f"git {verb} --quit")
    with counted() as cost:
        assert operation_under_way(root) == ""
    assert len(cost.git_runs) == (ref_format == "reftable")


def test_names_that_one_disk_cannot_hold_together_are_each_read(lab, monkeypatch, caseless):
    root = lab.root / "elsewhere"
    names = ["README", "readme", "DOCS", "docs/a", "lib/a", "lib/A", "LIB", "\u00e9", "e\u0301"]
    git(lab.root, "init", "-q", str(root))
    for number, name in enumerate(names):
        blob = root / "blob"
        blob.write_text(str(number))
        entry = f"100644,{git(root, 'hash-object', '-w', 'blob')},{name}"
        git(
            root,
            "-c",
            "core.precomposeUnicode=false",
            "update-index",
            "--add",
            "--cacheinfo",
            entry,
        )
    entries = entries_of(str(root), git(root, "write-tree"))
    monkeypatch.setattr(tempfile, "tempdir", str(lab.project))
    assert checked_out(str(root), entries) == {n: b"%d" % at for at, n in enumerate(names)}
