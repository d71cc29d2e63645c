"""Taking out, or bringing in, only some hunks or steps."""

import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.numbered_lines import LINES, changed, edit, files_of, hunks
from tests.support.recorded import recorded

texts = st.lists(st.sampled_from(["a\n", "b\r\n", "c\n", "\n", "}\n", "é\n"]), max_size=12)
contents = st.one_of(
    st.builds(
        lambda lines, end: "".join([*lines, end]).encode(), texts, st.sampled_from(["", "z"])
    ),
    st.builds(lambda lines: "".join(lines).encode("utf-16"), texts),
    st.binary(max_size=3),
)
workspaces = st.dictionaries(
    st.sampled_from(["a", "b", "d/e/f", "d/g"]),
    st.tuples(contents, st.sampled_from([0o644, 0o755])),
    min_size=2,
)


@settings(max_examples=int(os.environ.get("PYTEST_MODEL_EXAMPLES", 15)))
@given(workspaces, workspaces, st.randoms())
def test_all_hunks_in_any_order_equal_the_undo_and_redo_restores_exactly(lab, old, new, dice):
    def lay_out(files):
        for path in lab.project.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name, (content, mode) in files.items():
            lab.put(name, content).chmod(mode)

    shutil.rmtree(lab.home)
    lay_out(old)
    before = lab.tree()
    session = recorded(lab, lambda _: lay_out(new))
    ids, seen = hunks(session, 1), []
    for hunk in dice.sample(ids, len(ids)):
        seen.append(lab.tree())
        lab.cli("undo", session, "--hunk", hunk)
        assert lab.tree() != seen[-1]
    assert lab.tree() == before
    assert lab.history(session, "undone") == ["yes" if ids else "no"]
    for earlier in reversed(seen):
        lab.cli("redo", session)
        assert lab.tree() == earlier


@pytest.fixture
def session(lab):
    lab.put("a", LINES)
    return recorded(lab, edit(1, 5, 9))


def test_a_hunk_of_a_past_turn_goes_and_a_later_undo_takes_the_rest(lab, session):
    recorded(lab, edit(3, to="later"), on=session)
    lab.put("a", lab.text("a").replace("line 12", "mine"))
    lab.cli("undo", session, "--hunk", hunks(session, 1)[1])
    assert changed(lab) == ["new 1", "later 3", "new 9", "mine"]
    assert lab.history(session, "undone") == ["partly", "no"]
    lab.cli("undo", session)
    lab.cli("undo", session)
    assert (changed(lab), lab.history(session, "undone")) == (["mine"], ["yes", "yes"])


def test_a_hunk_goes_although_another_of_its_file_would_conflict(lab, session):
    lab.put("a", lab.text("a").replace("new 1", "mine"))
    first, _, last = hunks(session, 1)
    assert lab.cli("undo", session, "--hunk", first, status=3)["conflicts"] == ["a"]
    lab.cli("undo", session, "--hunk", last)
    assert changed(lab) == ["mine", "new 5"]


def test_the_same_edit_in_several_places_is_several_hunks(lab):
    lab.put("a", "old\n1\n2\nold\n3\n4\nold\n")
    session = recorded(lab, "sed -i s/old/new/ a")
    first, second, _ = hunks(session, 1)
    lab.cli("undo", session, "--hunk", first)
    lab.cli("undo", session, "--hunk", second)
    assert lab.text("a") == "old\n1\n2\nold\n3\n4\nnew\n"
    assert lab.cli("undo", session, "--hunk", first)["changed"] == []


def test_hunks_are_put_back_in_any_order(lab, session):
    for hunk in hunks(session, 1)[:2]:
        lab.cli("undo", session, "--hunk", hunk)
    lab.cli("redo", session, "--operation", 1)
    assert changed(lab) == ["new 1", "new 9"]
    lab.cli("undo", session)
    assert changed(lab) == []


def test_a_hunk_that_several_turns_made_is_taken_from_each(lab, session):
    recorded(lab, edit(5, 11, to="again"), on=session)
    lab.cli("rewind", session, "--before", 1, "--hunk", hunks(session)[1])
    assert changed(lab) == ["new 1", "new 9", "again 11"]
    assert lab.history(session, "undone") == ["partly", "partly"]
    lab.cli("undo", session)
    assert changed(lab) == ["new 1", "new 9"]


def test_an_unknown_hunk_is_named(lab, session):
    assert "no hunk nope" in lab.cli("undo", session, "--hunk", "nope", status=2)["error"]


def test_a_hunk_that_was_picked_out_stays_out_of_the_result(lab, session):
    fork = recorded(lab, edit(3, 7, to="fork"), on=lab.cli("fork", session)["id"])
    lab.cli("undo", fork, "--hunk", hunks(fork)[0])
    lab.cli("undo", fork)
    assert [n["kind"] for n in lab.cli("adopt", fork)["notices"]] == ["undone_at_end"]
    assert changed(lab) == ["new 1", "new 5", "fork 7", "new 9"]


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_one_part_is_adopted_from_each_of_two_forks(lab, session, flags):
    forks = [lab.cli("fork", session, *flags)["id"] for _ in "ab"]
    for fork, name in zip(forks, "ab", strict=True):
        recorded(lab, edit(3, 11, to=name), on=fork)
        if not flags:
            lab.cli("undo", fork)
    lab.cli("adopt", forks[0], "--hunk", hunks(forks[0])[0])
    lab.cli("adopt", forks[1], "--hunk", hunks(forks[1])[1])
    assert changed(lab) == ["new 1", "a 3", "new 5", "new 9", "b 11"]
    lab.cli("adopt", forks[1], "--yes")
    assert changed(lab) == ["new 1", "b 3", "new 5", "new 9", "b 11"]


def test_one_worktree_after_another_is_adopted_instead(lab, session):
    before, forks = lab.tree(), {}
    for name in "abc":
        fork = lab.cli("fork", session, "--worktree")["id"]
        forks[name] = recorded(lab, edit(3, to=name), f"touch only-{name}", on=fork)
    for name in "abca":
        lab.cli("adopt", forks[name], "--instead")
        assert (set(lab.tree()), changed(lab)[1]) == ({"a", f"only-{name}"}, f"{name} 3")
    for name in "acba":
        lab.cli("redo", forks[name])
    assert lab.tree() == before


@pytest.mark.parametrize("runner", ["snapshots", "checkpoints"])
def test_a_rewind_to_a_step_keeps_the_steps_before_it(lab, runner):
    lab.put("a", LINES)
    steps = [
        *lab.edit("a", "line 2\n", "good\n"),
        lab.write("kept", "k"),
        *lab.edit("a", "good\n", "bad\n"),
        lab.write("gone", "g"),
    ]
    session = (lab.run if runner == "snapshots" else lab.sdk)("WORK", *steps)
    files = files_of(session)
    assert len(files.record(files.history.turn(1)).steps) == 4
    assert (
        "has 4 steps" in lab.cli("rewind", session, "--before", 1, "--step", 5, status=2)["error"]
    )
    lab.cli("rewind", session, "--before", 1, "--step", 3)
    assert (set(lab.tree()), changed(lab)) == ({"a", "kept"}, ["good"])
    assert lab.history(session, "undone") == ["partly"]
    lab.cli("undo", session)
    assert (set(lab.tree()), changed(lab)) == ({"a"}, [])
