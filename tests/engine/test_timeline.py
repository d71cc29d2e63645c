"""The timeline of a workspace, as `log` gives it."""

import os
import random
import time

import pytest

from tests.support.interfering import open_in_claude
from tests.support.lab import bash, git
from tests.support.recorded import Meanwhile, Stopped, recorded, recorded_fork

BASE = "".join(f"line {n}\n" for n in range(1, 21))
START = ("commit", "start", ["a", "b"])


@pytest.fixture(autouse=True)
def project(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", BASE)
    lab.put("b", BASE)
    lab.commit()
    os.chdir(lab.project)


def edit(line, text, name="a"):
    return f"sed -i '{line}s/.*/{text}/' {name}"


def by_me(lab, line, text, name="a"):
    lines = lab.text(name).splitlines(keepends=True)
    lines[line - 1] = f"{text}\n"
    lab.put(name, "".join(lines))


def log(lab, *arguments):
    """Oldest first."""
    return [(e["kind"], e["text"], e["files"]) for e in reversed(lab.cli("log", *arguments))]


def test_turns_of_all_sessions_my_edits_commits_and_operations_are_in_order(lab):
    first = recorded(lab, edit(2, "one"), prompt="One")
    by_me(lab, 9, "mine", "b")
    git(lab.project, "commit", "-qam", "Both")
    second = recorded(lab, edit(5, "two"), prompt="Two")
    recorded(lab, "echo c > c", on=first, prompt="Three")
    lab.cli("undo", second)
    lab.put("d", "new\n")
    assert log(lab) == [
        START,
        ("turn", "One", ["a"]),
        ("you", "you", ["b"]),
        ("commit", "Both", ["a", "b"]),
        ("turn", "Two", ["a"]),
        ("turn", "Three", ["c"]),
        ("operation", "undo turn 1 of ‘Two’", ["a"]),
        ("you", "you", ["d"]),
    ]
    _, undo, third, _, commit, *_ = lab.cli("log")
    assert set(third) == {"kind", "time", "id", "turn", "commit", "text", "files"}
    assert (third["id"], third["turn"], third["commit"], undo["id"]) == (first, 2, None, second)
    assert commit["commit"] == git(lab.project, "rev-parse", "HEAD")


def test_a_path_keeps_what_changed_it(lab):
    recorded(lab, edit(2, "one"), "mkdir src; echo c > src/c", prompt="One")
    recorded(lab, edit(2, "two", "b"), prompt="Two")
    by_me(lab, 9, "mine")
    assert log(lab, "a") == [
        ("commit", "start", ["a"]),
        ("turn", "One", ["a"]),
        ("you", "you", ["a"]),
    ]
    assert log(lab, "src") == [("turn", "One", ["src/c"])]
    recorded(lab, "rm -r src", prompt="Gone")
    assert [text for _, text, _ in log(lab, "src/c")] == ["One", "Gone"]
    assert log(lab, "nowhere") == []
    assert "Nothing is known to have happened" in lab.stderr


def test_a_long_timeline_has_each_entry_once_though_it_is_read_in_parts(lab, monkeypatch):
    session = recorded(lab, edit(2, "one"))
    for number in range(4):
        by_me(lab, 9, f"mine {number}")
        recorded(lab, on=session)
    whole = log(lab)
    monkeypatch.setattr("turnback.engine.files.timeline.reading._FIRST_BATCH", 1)
    assert log(lab) == whole
    assert [kind for kind, _, _ in whole] == ["commit", "turn", *["you", "turn"] * 4]


def test_since_takes_an_age_or_a_date(lab):
    recorded(lab, edit(2, "one"), prompt="One")
    assert log(lab, "--since", "1h") == [START, ("turn", "One", ["a"])]
    assert log(lab, "--since", time.strftime("%Y-%m-%d", time.gmtime(time.time() + 10**6))) == []
    assert "takes an age" in lab.cli("log", "--since", "soon", status=2)["error"]


def test_what_another_session_writes_during_a_turn_is_not_mine_and_what_i_write_is_there_once(lab):
    def meanwhile():
        recorded(lab, *lab.edit("b", "line 3\n", "inner\n"), prompt="Inner")
        by_me(lab, 15, "mine", "b")

    recorded(lab, Meanwhile(meanwhile), "echo c > c", prompt="Outer")
    assert log(lab)[1:] == [
        ("turn", "Outer", ["c"]),
        ("turn", "Inner", ["b"]),
        ("you", "you", ["b"]),
    ]
    assert "1 file +1 -1" in lab.plain("log").splitlines()[0]


def test_what_a_long_command_writes_while_another_session_looks_is_not_mine(lab):
    def command(_):
        recorded(lab, Meanwhile(lambda: lab.put("b", "half built\n")), prompt="Inner")
        lab.put("b", "built\n")

    recorded(lab, command, prompt="Outer")
    assert log(lab)[1:] == [("turn", "Outer", ["b"]), ("turn", "Inner", [])]


def test_what_a_command_has_written_so_far_is_not_mine_while_it_runs(lab):
    session = recorded(lab, Stopped(edit(2, "so far")), prompt="Running")
    open_in_claude(lab, session, lab.project)
    assert [kind for kind, _, _ in log(lab)] == ["commit", "turn"]


def test_a_checkout_is_gits_and_only_what_i_wrote_on_top_is_mine(lab):
    git(lab.project, "checkout", "-qb", "other")
    by_me(lab, 1, "theirs"), by_me(lab, 1, "theirs", "b")
    git(lab.project, "commit", "-qam", "Theirs")
    git(lab.project, "checkout", "-q", "main")
    recorded(lab, "echo c > c", prompt="One")
    git(lab.project, "checkout", "-q", "other")
    by_me(lab, 9, "mine", "b")
    recorded(lab, "echo d > d", prompt="Two")
    assert log(lab)[-4:] == [
        ("turn", "One", ["c"]),
        ("commit", "checkout: moving from main to other", ["a", "b"]),
        ("you", "you", ["b"]),
        ("turn", "Two", ["d"]),
    ]
    assert "1 file +1 -1" in lab.plain("log").splitlines()[1]


def test_a_rebase_is_one_entry_and_what_it_carried_over_is_not_mine(lab):
    git(lab.project, "checkout", "-qb", "other")
    by_me(lab, 1, "theirs")
    git(lab.project, "commit", "-qam", "Theirs")
    git(lab.project, "checkout", "-q", "main")
    recorded(lab, "echo c > c; git add c; git commit -qm Ours", edit(15, "agent"), prompt="One")
    git(lab.project, "rebase", "-q", "--autostash", "other")
    assert log(lab)[-3:] == [
        ("turn", "One", ["a", "c"]),
        ("commit", "Ours", ["c"]),
        ("commit", "rebase (finish): returning to refs/heads/main", ["a"]),
    ]


def test_my_edit_comes_before_the_undo_that_kept_it(lab):
    session = recorded(lab, edit(2, "one"), prompt="One")
    by_me(lab, 15, "mine")
    lab.cli("undo", session)
    assert [kind for kind, _, _ in log(lab)] == ["commit", "turn", "you", "operation"]


def test_my_edit_keeps_its_place_once_a_later_turn_has_seen_it(lab):
    session = recorded(lab, edit(2, "one"))
    by_me(lab, 15, "mine", "b")
    lab.cli("undo", session)
    recorded(lab, "echo c > c")
    assert [kind for kind, _, _ in log(lab)] == ["commit", "turn", "you", "operation", "turn"]


def test_a_commit_that_turnback_made_is_there_once_and_so_is_taking_it_back(lab):
    session = recorded(lab, edit(2, "one"), prompt="One")
    lab.cli("commit", "--session", session, "-m", "Made")
    lab.cli("redo")
    assert [(kind, text) for kind, text, _ in log(lab)][2:] == [
        ("commit", "Made"),
        ("operation", "take back the commit “Made”"),
    ]


def test_a_forks_turns_are_there_once_and_a_worktrees_only_by_its_adopt(lab):
    session = recorded(lab, edit(2, "one"), prompt="One")
    recorded_fork(lab, session, edit(5, "here"), prompt="Here")
    apart = recorded_fork(lab, session, edit(9, "apart", "b"), flags=["--worktree"])
    lab.cli("adopt", apart["id"], "--yes")
    assert [(kind, files) for kind, _, files in log(lab)][1:] == [
        ("turn", ["a"]),
        ("turn", ["a"]),
        ("operation", ["b"]),
    ]


def test_a_session_with_no_hooks_is_listed_and_its_edits_are_not_mine(lab):
    recorded(lab, "echo c > c", prompt="One")
    lab.sdk("PLAIN", *lab.edit("a", "line 2\n", "plain\n"))
    assert log(lab)[2:] == [("turn", "PLAIN", ["a"])]
    by_me(lab, 9, "mine", "b")
    assert log(lab)[-1] == ("you", "you", ["b"])


def test_what_a_command_with_no_hooks_may_have_done_is_not_said_to_be_mine(lab):
    recorded(lab, "echo c > c", prompt="One")
    lab.sdk("PLAIN", bash("echo x > built"))
    assert log(lab)[-1] == ("you", "you, or an unrecorded command", ["built"])


def test_ignored_files_are_no_edits_of_mine(lab):
    lab.put(".gitignore", "*.cache\n")
    recorded(lab, Meanwhile(lambda: lab.put("x.cache", "1")), "echo c > c", prompt="One")
    lab.put("y.cache", "2")
    assert log(lab)[1:] == [("turn", "One", ["c"])]


def test_a_folder_with_no_git_has_a_timeline_too(lab):
    (lab.project / ".git").rename(lab.root / "aside")
    recorded(lab, edit(2, "one"), prompt="One")
    by_me(lab, 9, "mine")
    assert log(lab) == [("turn", "One", ["a"]), ("you", "you", ["a"])]


@pytest.mark.parametrize("seed", range(3))
def test_each_of_my_edits_is_mine_and_nothing_else_is(lab, seed):
    rng, sessions, expected = random.Random(seed), [None] * 3, [("commit", ["a", "b"])]
    last = None
    for number in range(10):
        name, at = rng.choice("ab"), rng.randrange(3)
        if last and rng.random() < 0.3:
            lab.cli("undo", last)
            expected.append(("operation", expected[-1][1]))
        if last and rng.random() < 0.4:
            by_me(lab, rng.randint(1, 20), f"mine {number}", name)
            expected.append(("you", [name]))
        step = edit(rng.randint(1, 20), f"turn {number}", name := rng.choice("ab"))
        last = sessions[at] = recorded(lab, step, on=sessions[at])
        expected.append(("turn", [name]))
    assert [(kind, files) for kind, _, files in log(lab)] == expected
