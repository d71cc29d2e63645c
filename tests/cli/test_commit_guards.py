"""A commit beside other processes, hooks that misbehave, kills, and what is staged."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.counting import counted
from tests.support.killing import each_kill
from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.storage.workspace import committing
from turnback.storage.workspace.apply import recover
from turnback.storage.workspace.directory import Workspace

BASE = "".join(f"line {n}\n" for n in range(1, 21))
TURNBACK = [sys.executable, "-c", "from turnback.tui.commands.main import main; main()"]
SPLIT = ("commit", "--split", "session")


@pytest.fixture(autouse=True)
def project(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    for name in "abc":
        lab.put(name, BASE)
    lab.commit()


@pytest.fixture
def two_sessions(lab):
    recorded(lab, edit(2, "two"), prompt="One")
    recorded(lab, edit(9, "nine", "b"), prompt="Two")


@pytest.fixture
def gate(lab):
    """A hook writes to it when it has got that far, and reads from it to go on."""
    os.mkfifo(path := lab.root / "gate")
    return path


def sh(command):
    subprocess.run(command, shell=True, check=True)


def edit(line, text, path="a"):
    return f"sed -i '{line}s/.*/{text}/' {path}"


def hook(lab, name, script):
    lab.put(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def subjects(lab):
    return git(lab.project, "log", "--format=%s").splitlines()


def state(lab):
    left_behind = [p.name for p in lab.project.glob(".git/*") if not p.is_symlink()]
    left_behind = [name for name in left_behind if "lock" in name or "turnback" in name]
    return subjects(lab), git(lab.project, "status", "--porcelain=v2"), left_behind


def hunk(lab, line):
    return next(
        h["id"] for f in lab.cli("review")["files"] for h in f["hunks"] if line in h["lines"]
    )


def staged(lab):
    lines = git(lab.project, "diff", "--cached", "-U0").splitlines()
    return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


# What is staged


def test_an_older_draft_gives_way_and_redo_brings_it_back(lab):
    recorded(lab, "git mv a d", edit(2, "two", "d"), "echo 1 > n; git add n", "echo 2 >> n")
    before = state(lab)
    lab.cli(*SPLIT)
    assert git(lab.project, "status", "-s") == ""
    lab.cli("redo")
    assert state(lab) == before


def test_what_i_staged_elsewhere_in_the_file_stays_even_if_it_is_edited_since(lab):
    sh(f"{edit(2, 'draft')}; {edit(18, 'staged')}; git add a; {edit(2, 'two')}; {edit(18, 'x')}")
    lab.cli("commit", "--hunk", hunk(lab, "+two"))
    assert staged(lab) == ["-line 18", "+staged"]


def test_a_rejection_unstages_what_it_rejects_and_nothing_else(lab):
    recorded(lab, edit(2, "bad"), edit(18, "good"), "echo new > n; git add -A")
    before = state(lab)
    lab.cli("review", "--reject", hunk(lab, "+bad"), "--reject", hunk(lab, "+new"))
    assert (staged(lab), git(lab.project, "status", "-s")) == (["-line 18", "+good"], "M  a")
    lab.cli("redo")
    assert state(lab) == before


def test_the_gc_after_a_commit_keeps_what_only_the_index_has(lab):
    sh("git repack -qd; echo 1 > d; git add d; git commit -qm d; git repack -qd")
    sh("git config gc.autoPackLimit 1; git config gc.autoDetach false")
    sh(f"echo staged > b; git add b; echo later > b; {edit(2, 'two')}")
    name = git(lab.project, "rev-parse", ":b")
    os.utime(lab.project / ".git/objects" / name[:2] / name[2:], (0, 0))
    lab.cli("commit", "--hunk", hunk(lab, "+two"))
    assert len(list(lab.project.glob(".git/objects/pack/*.pack"))) == 1, "git has tidied up"
    assert git(lab.project, "show", ":b") == "staged"


def test_git_still_sees_an_edit_that_is_as_old_as_the_index(lab):
    sh("git config core.trustCtime false; touch -d 2020-01-01 b; git update-index -q --refresh")
    lab.put("b", BASE.upper())
    sh(f"touch -d 2020-01-01 b .git/index; {edit(2, 'two')}")
    lab.cli("commit", "--hunk", hunk(lab, "+two"))
    assert git(lab.project, "status", "-s") == "M b"


def test_a_filter_that_is_a_script_in_the_project_has_its_say(lab):
    lab.put("tools/upper", "#!/bin/sh\ntr a-z A-Z\n").chmod(0o755)
    lab.put("tools/.gitattributes", "*.txt filter=upper\n")
    sh("git config filter.upper.clean tools/upper")
    lab.put("tools/x.txt", "quiet\n")
    lab.cli("commit", "--hunk", hunk(lab, "+quiet"))
    assert git(lab.project, "show", "HEAD:tools/x.txt") == "QUIET"


# Refusals


def test_unmerged_paths_are_refused(lab):
    sh(f"git switch -qc side; {edit(2, 'side')}; git commit -qam side; git switch -q -")
    sh(f"{edit(2, 'main')}; git commit -qam main")
    recorded(lab, "git merge -q --squash side || true", edit(2, "two", "b"))
    assert "unmerged paths: a" in lab.cli(*SPLIT, status=3)["error"]


def test_a_line_with_a_key_needs_yes(lab):
    key = "ghp_" + "Zq7xK3mW9" * 4
    recorded(lab, edit(2, f"token = {key}"), edit(18, "fine"))
    lab.cli("commit", "--hunk", hunk(lab, "+fine"))
    error = lab.cli(*SPLIT, status=3)["error"]
    assert "a:2 seems to hold" in error
    assert key not in error
    assert [n["kind"] for n in lab.cli(*SPLIT, "--dry-run")["notices"]] == ["key_in_line"]
    assert len(lab.cli(*SPLIT, "--yes")["commits"]) == 1


def test_another_gits_lock_is_waited_for_and_never_broken(lab, two_sessions, monkeypatch):
    monkeypatch.setattr("turnback.storage.git.index_lock.PATIENCE", 0)
    lock = lab.put(".git/index.lock", "theirs")
    assert "Another git command is running" in lab.cli(*SPLIT, status=3)["error"]
    assert (lock.read_text(), subjects(lab)) == ("theirs", ["start"])


# Other processes


def once_before(monkeypatch, name, action):
    original, waiting = getattr(committing, name), [action]

    def first_act(*arguments):
        while waiting:
            waiting.pop()()
        return original(*arguments)

    monkeypatch.setattr(committing, name, first_act)


def commit_past_the_lock(line, path):
    """As `git commit` does that had staged its work before turnback took the lock."""
    return f"""
        export GIT_INDEX_FILE=.git/theirs; git read-tree HEAD
        blob=$(git show HEAD:{path} | sed '{line}s/.*/theirs/' | git hash-object -w --stdin)
        git update-index --cacheinfo 100644,$blob,{path}
        git update-ref HEAD $(git commit-tree -p HEAD -m theirs $(git write-tree))
        rm .git/theirs"""


@pytest.mark.parametrize("path", ["a", "c"])
@pytest.mark.parametrize("when", ["add_to_index", "run_commit", "in a hook"])
def test_a_commit_that_lands_meanwhile_wins_and_stays(lab, two_sessions, monkeypatch, when, path):
    theirs = commit_past_the_lock(18, path)
    if when == "in a hook":
        hook(lab, "pre-commit", f"test -e .git/done && exit; touch .git/done; {theirs}")
    else:
        once_before(monkeypatch, when, lambda: sh(theirs))
    lab.cli(*SPLIT)
    assert subjects(lab) == ["Two", "One", "theirs", "start"]
    assert "theirs" in git(lab.project, "show", f"HEAD:{path}")
    assert "two" in git(lab.project, "show", "HEAD:a")


def test_lines_that_someone_else_committed_meanwhile_are_refused(lab, two_sessions, monkeypatch):
    once_before(monkeypatch, "run_commit", lambda: sh(commit_past_the_lock(2, "a")))
    assert "has committed a change to the same lines of a" in lab.cli(*SPLIT, status=3)["error"]
    assert subjects(lab) == ["theirs", "start"]


def test_no_other_git_can_commit_between_two_of_a_series(lab, two_sessions):
    theirs = "env -u GIT_INDEX_FILE git -c core.hooksPath=x commit -qam theirs 2>> .git/said"
    hook(lab, "pre-commit", f"{theirs}; exit 0")
    lab.cli(*SPLIT)
    assert subjects(lab) == ["Two", "One", "start"]
    assert lab.text(".git/said").count("index.lock") == 2


def test_a_pushed_part_of_a_series_stays_and_the_index_follows_it(lab, two_sessions):
    hook(lab, "post-commit", "git update-ref refs/remotes/origin/main HEAD")
    hook(lab, "pre-commit", "! git diff --cached | grep -q nine")
    assert "left as they are: the commit" in lab.cli(*SPLIT, status=1)["error"]
    assert (subjects(lab), git(lab.project, "status", "-s")) == (["One", "start"], "M b")


def test_redo_leaves_a_series_of_which_only_the_first_is_pushed(lab, two_sessions):
    lab.cli(*SPLIT)
    sh("git update-ref refs/remotes/origin/main HEAD~")
    assert "is pushed" in lab.cli("redo", status=3)["error"]


# Hooks, signals and kills


def test_a_hooks_background_job_is_not_waited_for_and_sees_the_real_index(lab, gate):
    recorded(lab, edit(2, "two"))
    hook(lab, "post-commit", f"(cat {gate}; echo late; git ls-files > {gate}) &")
    subprocess.run([*TURNBACK, *SPLIT], capture_output=True, check=True)
    gate.write_text("")
    assert gate.read_text().split() == ["a", "b", "c"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM])
def test_a_slow_hook_is_heard_at_once_and_a_signal_takes_all_back(lab, two_sessions, gate, number):
    before = state(lab)
    slow = f"trap 'touch .git/tidied; exit 1' INT; echo checking; cat {gate}"
    hook(lab, "pre-commit", f"git diff --cached | grep -q nine || exit 0; {slow}")
    with subprocess.Popen([*TURNBACK, *SPLIT], stderr=subprocess.PIPE) as process:
        assert select.select([process.stderr], [], [], 60)[0]
        assert process.stderr.readline() == b"checking\n"
        process.send_signal(number)
    assert state(lab) == before
    assert (lab.project / ".git/tidied").exists()


def test_lines_that_a_hook_had_put_aside_come_back_when_the_terminal_closes(lab, gate):
    sh(f"{edit(2, 'two')}; {edit(18, 'unkept')}; {edit(9, 'unkept', 'b')}; {edit(9, 'old', 'c')}")
    formatted, untouched = lab.text("a").replace("two", "TWO"), lab.text("b")
    meanwhile = f"git checkout -q -- .; {edit(2, 'TWO')}; echo newer > c"
    hook(lab, "pre-commit", f"{meanwhile}; echo > {gate}; exec sleep 60")
    command = [*TURNBACK, "commit", "--hunk", hunk(lab, "+two")]
    with subprocess.Popen(command, start_new_session=True) as process:
        gate.read_text()
        os.killpg(process.pid, signal.SIGHUP)
    assert (lab.text("a"), lab.text("b")) == (formatted, untouched)
    assert (lab.text("c"), subjects(lab)) == ("newer\n", ["start"])


def test_a_refusing_hook_is_heard_once_and_quoted_in_the_json(lab, two_sessions):
    hook(lab, "pre-commit", "echo No way; exit 1")
    assert "No way" in lab.cli(*SPLIT, status=3)["error"]
    assert lab.stderr == "No way\nNothing was committed, since git refused the commit.\n"


def test_a_git_that_outlives_a_kill_commits_nothing(lab, two_sessions, gate):
    before = state(lab)
    hook(
        lab, "pre-commit", f"git diff --cached | grep -q nine || exit 0; echo > {gate}; cat {gate}"
    )
    with subprocess.Popen([*TURNBACK, *SPLIT]) as process:
        gate.read_text()
        process.kill()
    lab.cli("redo", status=3)
    with suppress(OSError):  # the hook has been ended, or it goes on now
        os.close(os.open(gate, os.O_WRONLY | os.O_NONBLOCK))
    assert "cut short" in lab.stderr
    assert state(lab) == before


@pytest.mark.parametrize("action", ["commit", "commit over staged work", "reject", "redo"])
def test_a_kill_at_any_write_leaves_all_of_it_or_none(lab, two_sessions, action):
    if action != "commit":
        sh(f"{edit(5, 'staged', 'c')}; git add a c")
    command = ("review", "--reject", hunk(lab, "+two")) if action == "reject" else SPLIT
    start = state(lab), lab.tree()
    lab.cli(*command)
    end = state(lab), lab.tree()
    if action == "redo":
        command = ("redo",)
    else:
        lab.cli("redo")
    ignoring = (str(lab.folders.cache), "snapshots.git")
    most = None if os.environ.get("ALL_KILLS") else 8
    for step in each_kill(lab.root, lambda: lab.cli(*command), most=most, ignoring=ignoring):
        recover(Workspace(lab.folders.data, str(lab.project)))
        assert (state(lab), lab.tree()) in (start, end), step


def test_the_runs_of_git_do_not_grow_with_the_files(lab):
    def runs_for(files):
        recorded(lab, f"for n in $(seq {files}); do echo {files} > new$n; done; git add new1")
        with counted() as cost:
            lab.cli(*SPLIT)
        return len(cost.git_runs)

    runs_for(1)
    assert runs_for(2) == runs_for(30) > 0
