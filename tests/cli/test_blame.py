"""Which turn wrote each line."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.recorded import recorded

FIVE = "printf 'a\\nb\\nc\\nd\\ne\\n' > f"


def authors(lab, path="f"):
    """As `text:turn`, for one session."""
    return " ".join(f"{line['text']}:{line['turn'] or '-'}" for line in lab.cli("blame", path))


def owners(lab, path="f"):
    return {line["text"]: (line["id"], line["turn"]) for line in lab.cli("blame", path)}


def by_hand(command):
    subprocess.run(command, shell=True, check=True)


def test_lines_belong_to_turns_of_any_session_and_the_rest_to_nobody(lab):
    lab.put("f", "old\n")
    first = recorded(lab, "echo one >> f")
    by_hand("echo mine >> f")
    second = recorded(lab, "true")
    recorded(lab, "echo two >> f", on=second)
    by_hand("echo latest >> f")
    nobody = (None, None)
    assert owners(lab) == {
        "old": nobody,
        "one": (first, 1),
        "mine": nobody,
        "two": (second, 2),
        "latest": nobody,
    }


def test_a_line_that_a_person_typed_again_is_not_the_turns(lab):
    name = recorded(lab, FIVE)
    recorded(lab, "sed -i /c/d f", on=name)
    by_hand(FIVE)
    assert authors(lab) == "a:1 b:1 c:- d:1 e:1"


def test_undo_gives_lines_back_to_whoever_had_them_and_redo_to_the_turn(lab):
    name = recorded(lab, FIVE)
    by_hand("sed -i s/b/mine/ f")
    recorded(lab, "sed -i 's/a/A/; s/mine/B/' f", on=name)
    by_hand("echo z >> f")
    lab.cli("undo", name)
    assert authors(lab) == "a:1 mine:- c:1 d:1 e:1 z:-"
    by_hand("echo y >> f")
    lab.cli("redo", name)
    assert authors(lab) == "A:2 B:2 c:1 d:1 e:1 z:- y:-"


def test_a_turn_that_moved_lines_keeps_none_once_undone(lab):
    name = recorded(lab, FIVE)
    recorded(lab, "printf 'b\\na\\nc\\nd\\ne\\n' > f", on=name)
    by_hand("echo z >> f")
    lab.cli("undo", name)
    assert authors(lab) == "a:1 b:1 c:1 d:1 e:1 z:-"


def test_a_shared_turn_is_its_owners_and_adopt_brings_a_forks_lines_back(lab):
    parent = recorded(lab, FIVE)
    fork = lab.cli("fork", parent)["id"]
    recorded(lab, "sed -i s/a/fork/ f", on=fork)
    lab.cli("undo", fork)
    recorded(lab, "sed -i s/e/parent/ f", on=parent)
    lab.cli("adopt", fork, "--yes")
    assert owners(lab) == {"fork": (fork, 2)} | dict.fromkeys("bcde", (parent, 1))


def test_a_worktree_inherits_authors_and_adopt_brings_its_own(lab):
    lab.commit()
    parent = recorded(lab, FIVE)
    fork = lab.cli("fork", parent, "--worktree")
    recorded(lab, "sed -i s/a/fork/ f", on=fork["id"])
    there = Path(fork["cwd"], "f")
    there.write_text(there.read_text().replace("b", "mine"))
    recorded(lab, "sed -i s/e/parent/ f", on=parent)
    both = {"fork": (fork["id"], 2), "mine": (None, None), "c": (parent, 1), "d": (parent, 1)}
    assert owners(lab, there) == both | {"e": (parent, 1)}
    lab.cli("adopt", fork["id"], "--yes")
    lab.cli("worktree", "remove", fork["id"], "--yes")
    assert owners(lab) == both | {"parent": (parent, 2)}


def test_a_rename_keeps_authors_through_undo_and_redo(lab):
    name = recorded(lab, FIVE)
    recorded(lab, "mkdir src; mv f src/g", "echo new >> src/g", on=name)
    assert authors(lab, "src/g") == "a:1 b:1 c:1 d:1 e:1 new:2"
    lab.cli("undo", name)
    assert authors(lab) == "a:1 b:1 c:1 d:1 e:1"
    lab.cli("redo", name)
    os.chdir("src")
    assert authors(lab, "g") == "a:1 b:1 c:1 d:1 e:1 new:2"


def test_a_renamed_file_from_before_the_records_has_no_author(lab):
    lab.put("old", "a\nb\n")
    recorded(lab, "mv old f")
    assert authors(lab) == "a:- b:-"


@pytest.mark.parametrize(
    ("step", "by"),
    [(lambda _: by_hand("echo either >> f"), "unsure"), ("echo either >> f", "agent")],
)
def test_a_line_that_two_commands_saw_appear_is_unsure_unless_one_names_the_file(lab, step, by):
    lab.put("f", "old\n")
    inner = []

    def meanwhile(_):
        inner.append(recorded(lab, step))
        by_hand("echo own >> f")

    outer = recorded(lab, meanwhile)
    assert [line["by"] for line in lab.cli("blame", lab.project / "f")] == ["unknown", by, "agent"]
    assert owners(lab) == {"old": (None, None), "either": (inner[0], 1), "own": (outer, 1)}


def test_an_edit_during_another_sessions_command_is_the_edits(lab):
    inner = []
    recorded(lab, lambda _: inner.append(lab.run("Write", lab.write("f", "a\n"))))
    assert owners(lab) == {"a": (inner[0], 1)}


def test_checkpoints_tell_authors_too(lab):
    lab.put("f", "a\nb\n")
    name = lab.sdk("One", *lab.edit("f", "a", "one"))
    by_hand("echo mine >> f")
    lab.sdk("Two", *lab.edit("f", "b", "two"), resume=name)
    assert authors(lab) == "one:1 two:2 mine:-"
    for backup in (lab.folders.claude / "file-history").glob("*/*"):
        backup.unlink()
    assert authors(lab) == "one:- two:- mine:-"
    assert "2 turns edited f and left no usable record" in lab.stderr


def test_line_ends_are_no_part_of_a_line(lab):
    name = recorded(lab, "printf 'a\\r\\nb' > f")
    recorded(lab, "printf '\\r\\nc\\r\\n' >> f", on=name)
    assert authors(lab) == "a:1 b:1 c:2"
    lab.put("f", "a\nb\nc\n".encode("utf-16"))
    assert authors(lab) == "a:1 b:1 c:2"


def test_one_line_names_its_prompt(lab):
    name = recorded(lab, FIVE, prompt="Write five letters")
    assert lab.cli("blame", "f:2") == [
        {
            "line": 2,
            "text": "b",
            "id": name,
            "turn": 1,
            "prompt": "Write five letters",
            "by": "agent",
        }
    ]
    assert f"Turn 1 of {name[:8]}" in lab.plain("blame", "f:2")
    assert lab.plain("blame", "f").splitlines()[4].split() == [
        *(name[:8], "1", "Write", "five", "letters", "5", "e")
    ]


def test_blame_saves_no_copy_of_the_file(lab):
    recorded(lab, "true")
    lab.put(".env", "secret\n")
    before = set(lab.folders.data.glob("snapshots.git/**/*"))
    assert authors(lab, ".env") == "secret:-"
    assert set(lab.folders.data.glob("snapshots.git/**/*")) == before


@pytest.mark.parametrize(
    ("target", "status", "told"),
    [
        ("gone", 2, "There is no file gone"),
        (".", 2, "not an ordinary file"),
        ("text:0", 2, "There is no line 0: text has 1 line"),
        ("binary", 3, "is a binary file"),
    ],
)
def test_what_has_no_such_line_is_refused(lab, target, status, told):
    lab.put("text", "a\n")
    lab.put("binary", b"\0\1")
    assert told in lab.cli("blame", target, status=status)["error"]
