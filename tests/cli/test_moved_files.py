"""A moved file in review, commit, diff, undo and compare."""

import os
import subprocess
import sys

import pytest

from tests.support.lab import git
from tests.support.recorded import recorded

BASE = "".join(f"line {n}\n" for n in range(1, 21))
EDIT = "sed -i '2s/.*/two/;15s/.*/fifteen/'"
TWO = BASE.replace("line 2\n", "two\n")
BOTH = TWO.replace("line 15", "fifteen")


@pytest.fixture(autouse=True)
def project(lab):
    lab.set_git_identity()
    lab.put("a", BASE)
    lab.commit()
    os.chdir(lab.project)


def sh(command):
    subprocess.run(command, shell=True, check=True)


def hunks(lab, *flags):
    files = lab.cli("review", *flags)["files"]
    return {(h["lines"] or [h["about"]])[-1]: h for file in files for h in file["hunks"]}


def states(lab):
    return {name: hunk["state"] for name, hunk in hunks(lab).items()}


def named(lab, flag, *names):
    found = hunks(lab)
    return [f"--{flag}={found[name]['id']}" for name in names or found]


def status(lab):
    return [" ".join(line.split()) for line in git(lab.project, "status", "-s").splitlines()]


def committed(lab, commit="HEAD"):
    return git(lab.project, "show", "--format=", "--name-status", commit).split()[1:]


def test_a_moved_file_is_one_entry_with_only_its_changes(lab):
    session = recorded(lab, f"mv a b; {EDIT} b; chmod +x b")
    [file] = lab.cli("review")["files"]
    assert (file["path"], file["change"], file["from"]) == ("b", "renamed", "a")
    assert list(hunks(lab)) == ["moved from a", "+two", "+fifteen", "mode 644 → 755"]
    assert {author["id"] for hunk in file["hunks"] for author in hunk["authors"]} == {session}


def test_what_git_takes_for_no_change_is_none_in_a_moved_file(lab):
    sh("git config core.autocrlf input; sed -i 's/$/\\r/' a; chmod 600 a; mv a b")
    before = lab.tree()
    assert list(hunks(lab)) == ["moved from a"]
    lab.cli("review", "--yes", *named(lab, "reject"))
    assert lab.tree() == {"a": before["b"]}


@pytest.mark.parametrize(
    ("moving", "left"),
    [
        (f"mv a b; {EDIT} b", "-"),
        (f"git mv a b; {EDIT} b", "-"),
        (f"git mv a b; {EDIT} b; git add b", "staged"),
        (f"{EDIT} a; git add a; mv a b", "staged"),
    ],
)
def test_committing_one_hunk_commits_the_move(lab, moving, left):
    sh(moving)
    index = git(lab.project, "ls-files", "-s")
    assert lab.cli("commit", *named(lab, "hunk", "+two"))["commits"][0]["files"] == ["a", "b"]
    assert (committed(lab), git(lab.project, "show", "HEAD:b") + "\n") == (["a", "b"], TWO)
    assert git(lab.project, "show", ":b") + "\n" == (BOTH if left == "staged" else TWO)
    assert status(lab) == ["M b"]
    lab.cli("redo")
    assert git(lab.project, "ls-files", "-s") == index


@pytest.mark.parametrize("staging", ["true", "git add -A"])
@pytest.mark.parametrize(
    "moving",
    [
        "mv a A",
        f"mv a b; {EDIT} b; chmod +x b",
        "mv a x; mkdir a; mv x a/a",
        "mv binary b; echo more >> b",
        "mv link b",
        "mv d/only x; rmdir d; mv x d",
        "mv a b; echo other > a",
    ],
)
def test_a_move_is_rejected_whole_and_committed_whole(lab, moving, staging):
    lab.put("binary", bytes(range(256)) * 4)
    sh("ln -s nowhere link; mkdir d; seq 9 > d/only")
    lab.commit()
    before = lab.tree()
    recorded(lab, f"{moving}; {staging}")
    after = lab.tree()
    changes = [file["change"] for file in lab.cli("review")["files"]]
    assert changes == (["modified", "added"] if "other" in moving else ["renamed"])
    lab.cli("review", "--yes", *named(lab, "reject"))
    assert (lab.tree(), status(lab)) == (before, [])
    lab.cli("redo")
    lab.cli("commit", *named(lab, "hunk"))
    assert (lab.tree(), status(lab)) == (after, [])


def test_a_move_that_changes_only_case_on_a_disk_that_ignores_it(lab, request):
    sh("rm -rf .git ./*")  # only an empty folder can be mounted on
    request.getfixturevalue("caseless")
    lab.put("a", BASE)
    lab.commit()
    os.chdir(lab.project)
    recorded(lab, f"git mv a A; {EDIT} A")
    lab.cli("review", *named(lab, "reject", "moved from a"))
    assert (list(lab.tree()), lab.text("a"), status(lab)) == (["a"], BOTH, ["M a"])
    lab.cli("redo")
    lab.cli("commit", *named(lab, "hunk"))
    assert (git(lab.project, "ls-files"), status(lab)) == ("A", [])


@pytest.mark.parametrize("staging", ["true", "git add b"])
def test_rejecting_lines_leaves_the_move_and_rejecting_the_move_leaves_the_lines(lab, staging):
    recorded(lab, f"git mv a b; {EDIT} b; {staging}")
    lab.cli("review", *named(lab, "reject", "+fifteen"))
    assert (list(lab.tree()), lab.text("b")) == (["b"], TWO)
    assert git(lab.project, "show", ":b") + "\n" == (BASE if staging == "true" else TWO)
    lab.cli("review", *named(lab, "reject", "moved from a"))
    assert (list(lab.tree()), lab.text("a"), status(lab)) == (["a"], TWO, ["M a"])
    assert git(lab.project, "show", ":a") + "\n" == (BASE if staging == "true" else TWO)


def test_a_move_stays_whole_if_its_old_path_cannot_be_written(lab):
    recorded(lab, "mv a b; mkdir a; echo other > a/other")
    before, rejecting = lab.tree(), named(lab, "reject", "moved from a")
    assert "cannot be undone in part" in lab.cli("review", *rejecting, status=3)["error"]
    assert lab.tree() == before


@pytest.mark.parametrize("edited", "ab")
def test_undo_takes_a_move_back_whole_or_not_at_all(lab, edited):
    session = recorded(lab, "mv a b")
    undoing = ["undo", session, "--on-conflict", "keep", *named(lab, "hunk")]
    lab.put(edited, BASE + "mine\n")
    before = lab.tree()
    assert "cannot be undone in part" in lab.cli(*undoing, status=3)["uncovered"][0]
    assert lab.tree() == before


def test_a_check_has_the_move_only_if_the_commit_has(lab):
    sh(f"mv a b; {EDIT} b; echo new > c")
    lab.cli("commit", *named(lab, "hunk", "+new"), "--check", "test -e a -a ! -e b")
    lab.cli("commit", *named(lab, "hunk", "+two"), "--check", "test ! -e a && grep two b")
    assert status(lab) == ["M b"]


def test_a_key_that_only_moved_is_not_new(lab):
    lab.put("a", BASE + "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8\n")
    assert "--yes" in lab.cli("commit", *named(lab, "hunk"), status=3)["error"]
    lab.commit()
    sh(f"mv a b; {EDIT} b")
    lab.cli("commit", *named(lab, "hunk"))
    assert status(lab) == []


@pytest.mark.parametrize("moves_first", [True, False])
def test_a_split_gives_the_move_to_the_session_that_made_it(lab, moves_first):
    steps = [("git mv a b", "Move"), (f"{EDIT} {'b' if moves_first else 'a'}", "Edit")]
    for command, prompt in steps[:: 1 if moves_first else -1]:
        recorded(lab, command, prompt=prompt)
    lab.cli("commit", "--split", "session")
    log = git(lab.project, "log", "-2", "--reverse", "--format=%s", "--name-status").split()
    move, edit = ["Move", "R100", "a", "b"], ["Edit", "M", "b" if moves_first else "a"]
    assert (log, status(lab)) == (move + edit if moves_first else edit + move, [])


def test_a_move_of_mine_leaves_the_agents_lines_theirs(lab):
    first = recorded(lab, "sed -i 2s/.*/two/ a")
    sh("mv a b")
    second = recorded(lab, "sed -i 15s/.*/fifteen/ b")
    authors = {name: [a["id"] for a in hunk["authors"]] for name, hunk in hunks(lab).items()}
    assert authors == {"moved from a": [None], "+two": [first], "+fifteen": [second]}
    lab.cli("commit", "--split", "session")
    assert (committed(lab, "HEAD~"), status(lab)) == (["a", "b"], [])


def test_marks_and_comments_follow_a_file_wherever_it_goes(lab):
    def comments():
        return [(c["path"], c["line"], c["outdated"]) for c in lab.cli("review")["comments"]]

    sh(f"{EDIT} a")
    lab.cli("review", *named(lab, "keep", "+two"))
    lab.cli("comment", "a:2", "Before")
    sh("mv a b")
    assert states(lab) == {"moved from a": "new", "+two": "kept", "+fifteen": "new"}
    lab.cli("review", *named(lab, "keep", "+fifteen", "moved from a"))
    lab.cli("comment", "b:15", "After")
    sh("mv b c")
    assert states(lab) == {"moved from a": "new", "+two": "kept", "+fifteen": "kept"}
    lab.cli("commit", *named(lab, "hunk", "moved from a"))
    assert states(lab) == {"+two": "kept", "+fifteen": "kept"}
    assert comments() == [("c", 2, False), ("c", 15, False)]
    lab.cli("redo")
    lab.cli("review", "--yes", *named(lab, "reject", "moved from a"))
    assert states(lab) == {"+two": "kept", "+fifteen": "kept"}
    assert comments() == [("a", 2, False), ("a", 15, False)]


def test_they_follow_a_file_that_was_never_committed(lab):
    recorded(lab, "seq 30 > new")
    lab.cli("review", *named(lab, "keep"))
    lab.cli("comment", "new:3", "Why?")
    sh("mv new newer; echo more >> newer")
    assert (hunks(lab)["+more"]["lines"], states(lab)) == (["+more"], {"+more": "changed"})
    assert lab.cli("review")["comments"][0]["path"] == "newer"


@pytest.mark.parametrize("crlf", ["false", "true"])
def test_marks_on_equal_hunks_outlast_commits_and_taking_them_back(lab, crlf):
    lab.put("a", "".join(f"def f{n}\na\nb\nc\nold\nd\ne\nf\n" for n in range(3)))
    lab.commit()
    sh(f"git config core.autocrlf {crlf}; rm a; git checkout -q a")
    sh("sed -i 's/old/new/;s/f0/top/' a")

    def listed():
        return lab.cli("review")["files"][0]["hunks"]

    def kept():
        return [hunk["state"] == "kept" for hunk in listed()]

    lab.cli("review", "--keep", listed()[1]["id"])
    lab.cli("commit", "--hunk", listed()[0]["id"])
    lab.cli("review", "--keep", listed()[2]["id"])
    assert kept() == [True, False, True]
    lab.cli("commit", "--hunk", listed()[0]["id"])
    assert kept() == [False, True]
    sh("git reset -q HEAD~2")
    assert kept() == [False, True, False, True]


@pytest.mark.parametrize("moving", ["mv a 'b é'", f"mv a b; {EDIT} b; chmod +x b"])
def test_a_patch_has_the_move_and_the_json_of_diff_has_both_paths(lab, moving):
    session = recorded(lab, moving)
    after = lab.tree()
    assert [f["change"] for f in lab.cli("diff", session)["files"]] == ["deleted", "added"]
    command = [os.path.join(os.path.dirname(sys.executable), "turnback"), "diff", session]
    patch = subprocess.run(command, capture_output=True, check=True).stdout
    assert b"rename from a\n" in patch
    assert b"line 9" not in patch
    lab.cli("undo", session)
    subprocess.run(["git", "apply"], input=patch, check=True)
    assert lab.tree() == after


def test_compare_has_one_entry_for_a_file_that_one_side_moved(lab):
    parent = recorded(lab, "touch start")
    first, second = (lab.cli("fork", parent, "--worktree")["id"] for _ in "ab")
    recorded(lab, f"mv a b; {EDIT} b", on=first)
    recorded(lab, "echo more >> a", on=second)
    found = lab.cli("compare", first, second)
    assert found["files"] == [{"path": "b", "from": "a", "changed_in": "both", "known": True}]
    assert (found["a"]["since_fork"]["added"], found["a"]["since_fork"]["removed"]) == (2, 2)
