"""review, comment and commit."""

import os
import subprocess

import pytest

from tests.support.lab import bash, git
from tests.support.recorded import recorded

BASE = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture(autouse=True)
def project(lab):
    lab.set_git_identity()
    for name, content in {"a": BASE, "b": BASE, ".gitignore": ".env\n"}.items():
        lab.put(name, content)
    lab.commit()
    os.chdir(lab.project)


def sh(command):
    subprocess.run(command, shell=True, check=True)


def edit(line, text, path="a"):
    return f"sed -i '{line}s/.*/{text}/' {path}"


@pytest.fixture
def work(lab):
    """Two sessions and a person, in the same file."""
    first = recorded(
        lab, edit(2, "two"), "echo KEY > .env", prompt="fix two. Please", reply="Fixed."
    )
    second = recorded(lab, edit(10, "ten"), "echo new > c", prompt="Fix ten")
    recorded(lab, "sed -i 5d b", on=first, prompt="Drop five", reply="Dropped it. Bye.")
    sh(edit(18, "mine"))
    return first, second


def hunks(lab, *flags):
    files = lab.cli("review", *flags)["files"]
    return {hunk["lines"][-1]: hunk for file in files for hunk in file["hunks"]}


def keep(lab, *lines):
    found = hunks(lab)
    lab.cli("review", *(word for line in lines for word in ("--keep", found[line]["id"])))


def changed(lab, *arguments):
    lines = git(lab.project, *arguments, "-U0").splitlines()
    return [line for line in lines if line[:1] == "+" and line[:3] != "+++"]


def test_each_hunk_names_who_wrote_it(lab, work):
    first, second = work
    recorded(lab, "sed -i '10a eleven' a", on=first)
    found = {k: [(a["id"], a["turn"]) for a in hunk["authors"]] for k, hunk in hunks(lab).items()}
    assert found == {
        "+two": [(first, 1)],
        "+eleven": [(second, 1), (first, 3)],
        "+mine": [(None, None)],
        "-line 5": [(first, 2)],
        "+new": [(second, 1)],
    }


def test_a_session_with_no_hooks_and_commits_since_a_ref_are_read_too(lab):
    session = lab.sdk("EDIT", *lab.edit("a", "line 20", "twenty"))
    sh("git commit -qam work")
    assert hunks(lab) == {}
    assert hunks(lab, "--since", "HEAD~")["+twenty"]["authors"][0]["id"] == session
    assert "There is no commit" in lab.cli("review", "--since=--all", status=2)["error"]


def test_a_mark_lasts_until_its_lines_change_and_then_only_that_is_shown(lab, work):
    keep(lab, "+two", "+new")
    sh("sed -i '1i top' b; sed -i '7a more' a")
    assert hunks(lab)["+two"]["state"] == "kept"
    recorded(lab, edit(2, "TWO"), "echo newer >> c", on=work[0])
    found = hunks(lab)
    assert [(found[k]["state"], found[k]["lines"]) for k in ("+TWO", "+newer")] == [
        ("changed", ["-two", "+TWO"]),
        ("changed", ["+newer"]),
    ]
    assert hunks(lab, "--reject", found["+TWO"]["id"])["+two"]["state"] == "kept"


def test_a_rejection_is_an_operation_and_asks_before_it_touches_my_lines(lab, work):
    before, found = lab.tree(), hunks(lab)
    assert "your own" in lab.cli("review", "--reject", found["+mine"]["id"], status=3)["error"]
    ids = [word for line in ("+ten", "+new", "-line 5") for word in ("--reject", found[line]["id"])]
    assert list(hunks(lab, *ids)) == ["+two", "+mine"]
    assert not (lab.project / "c").exists()
    lab.cli("redo")
    assert lab.tree() == before


def test_outside_a_repository_the_base_is_the_oldest_turn_that_is_not_kept(lab):
    sh("rm -rf .git")
    session = recorded(lab, edit(2, "two"))
    sh(edit(9, "mine"))
    assert list(hunks(lab)) == ["+two", "+mine"]
    keep(lab, "+two", "+mine")
    recorded(lab, edit(12, "twelve"), on=session)
    assert list(hunks(lab)) == ["+twelve"]
    assert "not a git repository" in lab.cli("commit", status=3)["error"]


def test_comments_follow_their_lines_and_go_to_the_sessions_that_wrote_them(lab):
    first = lab.run("ONE", bash(edit(2, "two")))
    second = lab.run("TWO", bash(edit(10, "ten")))
    for place, text in {"a:2": "Spell it", "a:9-10": "Why ```?", "b:1": "Old", "b:3": "No"}.items():
        lab.cli("comment", place, text)
    lab.cli("comment", "b:3", "")
    sh("sed -i '1i top' a; sed -i 1d b")
    found = [(c["line"], c["end"], c["outdated"]) for c in lab.cli("review")["comments"]]
    assert found == [(3, 3, False), (10, 11, False), (1, 1, True)]

    sent = lab.cli("comment", "--send")["sent"]
    assert [(row["id"], row["status"]) for row in sent] == [(first, "done"), (second, "done")]
    last = str(lab.model.requests[-1])
    assert "a:10-11\\n```\\nline 9\\nten\\n```\\nWhy" in last
    assert "Spell it" not in last
    assert [c["state"] for c in lab.cli("review")["comments"]] == ["answered", "answered", "draft"]
    recorded(lab, edit(3, "TWO"), on=first)
    assert (hunks(lab)["+TWO"]["state"], hunks(lab)["+ten"]["state"]) == ("changed", "new")
    lab.cli("comment", "--send", "--to", first)
    assert {comment["state"] for comment in lab.cli("review")["comments"]} == {"answered"}


def test_a_commit_has_what_is_kept_and_leaves_what_i_staged(lab, work):
    sh("git show HEAD:a | sed 's/line 18/mine/' | git hash-object -w --stdin > ../blob")
    sh("git update-index --cacheinfo 100644,$(cat ../blob),a; echo s > s; git add s")
    files, index = lab.tree(), git(lab.project, "ls-files", "-s")
    assert "Nothing is kept" in lab.cli("commit", status=3)["error"]
    keep(lab, "+two", "-line 5")
    assert lab.cli("commit", "--dry-run")["commits"][0]["commit"] is None
    (made,) = lab.cli("commit")["commits"]
    assert (made["subject"], made["files"]) == ("Fix two", ["a", "b"])
    assert git(lab.project, "log", "-1", "--format=%an %b") == "Pat - Fixed.\n- Dropped it."
    assert changed(lab, "show") == ["+two"]
    assert changed(lab, "diff", "--cached") == ["+mine", "+s"]
    lab.cli("redo")
    assert (lab.tree(), git(lab.project, "ls-files", "-s")) == (files, index)
    assert git(lab.project, "log", "--format=%s") == "start"


def test_a_pushed_commit_is_not_taken_back(lab, work):
    lab.cli("commit", "--session", work[1], "-m", "Ten")
    assert changed(lab, "show") == ["+ten", "+new"]
    sh("git update-ref refs/remotes/origin/main HEAD")
    assert "is pushed" in lab.cli("redo", status=3)["error"]


def test_a_split_makes_a_commit_for_each_session_or_turn_and_leaves_mine(lab, work):
    recorded(lab, "echo more >> c", on=work[0], prompt="Extend")
    turns = lab.cli("commit", "--split", "turn", "--dry-run")["commits"]
    assert [one["subject"] for one in turns] == ["Fix two", "Fix ten", "Drop five", "Extend"]
    lab.cli("commit", "--split", "session")
    assert changed(lab, "show", "HEAD~") == ["+two", "+more"]
    assert changed(lab, "show") == ["+ten", "+new"]
    assert changed(lab, "diff", "HEAD") == ["+mine"]
    assert git(lab.project, "status", "-s") == "M a"


def test_work_that_cannot_be_parted_shares_a_commit_or_stays(lab, work):
    recorded(lab, edit(2, "TWO"), edit(18, "theirs"), on=work[1])
    made = lab.cli("commit", "--split", "session")
    assert [notice["kind"] for notice in made["notices"]] == ["shared_commit", "mixed_lines_stay"]
    assert (len(made["commits"]), changed(lab, "diff", "HEAD")) == (1, ["+theirs"])


def hook(lab, script):
    lab.put(".git/hooks/pre-commit", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_if_a_hook_refuses_one_of_a_series_nothing_changes(lab, work):
    hook(lab, "git diff --cached | grep -q +ten && echo No tens && exit 1; exit 0")
    assert "No tens" in lab.cli("commit", "--split", "session", status=3)["error"]
    assert (git(lab.project, "log", "--format=%s"), changed(lab, "diff", "--cached")) == (
        "start",
        [],
    )
    assert lab.cli("operations", work[0]) == []


def test_line_ends_filters_and_a_reformatting_hook_have_their_say(lab):
    sh("git config core.autocrlf true; rm a; git checkout -q a")
    session = recorded(lab, "sed -i 's/^line 2\\r/two\\r/' a", "ln -s a link; chmod +x b")
    recorded(lab, "sed -i 's/^line 9/nine/' a", on=session)
    upper = "git show :a | sed s/two/TWO/ | git hash-object -w --stdin"
    hook(
        lab, f"[ -e .git/ran ] || git update-index --cacheinfo 100644,$({upper}),a; touch .git/ran"
    )
    lab.cli("commit", "--split", "turn")
    assert git(lab.project, "show", "HEAD:a") + "\n" == BASE.replace("line 2\n", "TWO\n").replace(
        "line 9", "nine"
    )
    modes = git(lab.project, "ls-tree", "--format=%(objectmode)", "HEAD", "b", "link")
    assert (modes.split(), changed(lab, "diff", "--cached")) == (["100755", "120000"], [])


def test_a_check_runs_on_exactly_what_would_be_committed(lab, work):
    keep(lab, "+two")
    assert "status 1" in lab.cli("commit", "--check", "grep ten a", status=3)["error"]
    lab.cli("commit", "--check", "grep two a && ! grep -e ten -e mine a && test ! -e c")
    assert changed(lab, "show") == ["+two"]


@pytest.mark.parametrize(
    ("trouble", "told"),
    [
        ("git rev-parse HEAD > .git/MERGE_HEAD", "merge is under way"),
        ("git config user.useConfigOnly true; rm ~/.gitconfig", "who you are"),
    ],
)
def test_a_commit_is_refused_with_the_reason(lab, work, trouble, told):
    sh(trouble)
    assert told in lab.cli("commit", "--split", "session", status=3)["error"]


def test_the_first_commit_and_odd_names_need_no_session(lab):
    sh("rm -rf .git a b; git init -q")
    for name in ("-x *.txt", "sub/é\tz", os.fsdecode(b"caf\xe9")):
        lab.put(name, b"\0\1")
    ids = [hunk["id"] for file in lab.cli("review")["files"] for hunk in file["hunks"]]
    lab.cli("commit", *(f"--hunk={name}" for name in ids))
    assert git(lab.project, "status", "-s") == ""
    lab.cli("redo")
    assert git(lab.project, "ls-files") == ""


def test_a_commit_is_signed_as_git_would(lab, work):
    signer = lab.root / "sign"
    signer.write_text("#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED ' >&2; echo seal")
    signer.chmod(0o755)
    sh(f"git config commit.gpgSign true; git config gpg.program {signer}")
    lab.cli("commit", "--session", work[0])
    assert "gpgsig seal" in git(lab.project, "cat-file", "commit", "HEAD")


def test_the_agent_is_told_of_a_rejection(lab):
    session = lab.run("WORK", bash(edit(2, "two", "b")))
    lab.cli("review", "--reject", hunks(lab)["+two"]["id"])
    lab.run("NEXT", on=session)
    assert "before relying on them: b" in str(lab.model.requests[-1])


def test_a_move_and_a_line_added_after_an_unended_one_are_wholly_the_agents(lab):
    lab.put("c", "one\ntwo")
    lab.commit()
    recorded(lab, "mv a moved; echo new >> moved", r"printf '\nthree\n' >> c")
    files = lab.tree()
    lab.cli("commit", "--split", "session")
    assert (git(lab.project, "status", "-s"), lab.tree()) == ("", files)


def test_a_mark_stays_in_its_place_among_twins(lab):
    lab.put("a", "a\nb\nc\nd\nT\ne\nf\ng\nh\ni\n" * 3)
    lab.commit()
    sh("sed -i 5s/T/U/ a")
    keep(lab, "+U")
    sh("sed -i 25s/T/U/ a")
    assert [hunk["state"] for hunk in lab.cli("review")["files"][0]["hunks"]] == ["kept", "new"]
    sh("sed -i 5s/U/T/ a")
    assert hunks(lab)["+U"]["state"] == "new"


@pytest.mark.parametrize(("setting", "end"), [("input", "\r\n"), ("true", "\n")])
def test_a_rejection_brings_back_the_very_bytes_and_permissions(lab, setting, end):
    sh(f"git config core.autocrlf {setting}")
    lab.put("c", BASE.upper())
    lab.commit()
    for name in "ab":
        lab.put(name, BASE.replace("\n", end)).chmod(0o600)
    before = lab.tree()
    recorded(lab, "sed -i 's/line 5/X/' a; rm b c; mkdir c; echo in > c/in")
    found = hunks(lab).values()
    assert min(len(hunk["lines"]) for hunk in found if hunk["lines"][0].startswith("-")) == 2
    assert hunks(lab, *(f"--reject={hunk['id']}" for hunk in found)) == {}
    assert lab.tree() == before


def test_a_draft_gives_way_to_a_commit_and_what_a_hook_added_is_named(lab):
    sh(f"{edit(5, 'staged')}; git add a")
    session = recorded(lab, edit(5, "over"), edit(15, "agent"))
    sh(edit(1, "mine", "b"))
    hook(lab, "git add b")
    ids = [f"--hunk={h['id']}" for h in hunks(lab).values() if h["authors"][0]["id"] == session]
    assert lab.cli("commit", *ids)["commits"][0]["changed_by_hooks"] == ["b"]
    assert changed(lab, "diff", "--cached") == []
