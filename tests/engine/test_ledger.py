"""Is a change in? The files overrule the journal, which settles only what they cannot."""

from pathlib import Path

import pytest

from tests.support.lab import git
from tests.support.numbered_lines import LINES, changed, edit, hunks
from tests.support.recorded import recorded


@pytest.fixture(autouse=True)
def project(lab):
    lab.put("a", LINES)
    lab.put(".gitignore", "*.big\n")
    lab.commit()


def by_hand(lab, old, new):
    lab.put("a", lab.text("a").replace(old, new))


def worktree_fork(lab, parent, command):
    return recorded(lab, command, on=lab.cli("fork", parent, "--worktree")["id"])


def test_git_brings_an_undone_turn_back_and_undo_takes_that_one_again(lab):
    session = recorded(lab, edit(8), on=recorded(lab, edit(2)))
    git(lab.project, "commit", "-qam", "both")
    lab.cli("undo", session)
    git(lab.project, "restore", ".")
    by_hand(lab, "line 5", "mine")
    assert lab.history(session, "undone") == ["no", "no"]
    lab.cli("undo", session)
    assert changed(lab) == ["new 2", "mine"]


def test_turns_on_one_line_go_with_a_reset_and_come_back_with_an_adopt(lab):
    session = recorded(lab, edit(2, to="newer"), on=recorded(lab, edit(2)))
    git(lab.project, "reset", "-q", "--hard")
    by_hand(lab, "line 5", "mine")
    assert lab.history(session, "undone") == ["yes", "yes"]
    assert "no longer in the files" in lab.cli("undo", session, status=3)["error"]
    assert lab.cli("operations", session) == []
    lab.cli("adopt", session)
    assert changed(lab) == ["newer 2", "mine"]


def test_the_journal_settles_turns_that_cancel_out(lab):
    session = recorded(lab, edit(2))
    recorded(lab, edit(2, to="line"), on=session), recorded(lab, edit(2), on=session)
    lab.cli("undo", session), lab.cli("undo", session)
    assert (changed(lab), lab.history(session, "undone")) == (["new 2"], ["no", "yes", "yes"])


def test_a_hunk_removed_by_hand_stays_out_of_the_result(lab):
    session = recorded(lab, edit(2, 8))
    by_hand(lab, "new 8", "line 8")
    assert lab.history(session, "undone") == ["partly"]
    assert lab.cli("adopt", session)["changed"] == []


def test_repeating_an_undo_of_a_hunk_spares_its_twin(lab):
    lab.put("a", "top\nx\nend\n" * 2)
    session = recorded(lab, "sed -i s/x/y/ a")
    first, _ = hunks(session, 1)
    assert lab.cli("undo", session, "--hunk", first)["changed"] == ["a"]
    assert (
        "Those changes are no longer in the files"
        in lab.cli("undo", session, "--hunk", first)["notes"][0]
    )
    assert (lab.text("a").split()[1::3], len(lab.cli("operations", session))) == (["x", "y"], 1)


def test_undo_asks_before_it_passes_a_turn_that_it_cannot_restore(lab):
    session = recorded(lab, "mkfifo pipe", on=recorded(lab, edit(2)))
    assert "Turn 2 cannot be undone, so" in lab.cli("undo", session, status=3)["doubts"][0]
    assert lab.cli("operations", session) == []
    assert lab.cli("undo", session, "--yes")["changed"] == ["a"]


def test_an_adopt_that_git_threw_away_is_no_longer_adopted(lab):
    fork = worktree_fork(lab, recorded(lab, "true"), edit(2) + "; touch new")
    lab.cli("adopt", fork)
    git(lab.project, "stash", "-u")
    assert "adopted" not in lab.plain("tree")
    assert lab.cli("delete", fork, "--yes", status=3) and "  new\n" in lab.stderr
    assert lab.cli("adopt", fork)["changed"] == ["a", "new"]


def test_a_swap_takes_back_only_what_the_last_adopt_wrote(lab):
    parent = recorded(lab, "true")
    forks = [worktree_fork(lab, parent, edit(n)) for n in (2, 5, 8)]
    for fork in forks:
        lab.cli("adopt", fork, "--instead")
    assert changed(lab) == ["new 8"]


@pytest.mark.parametrize("how", ["redo", "swap"])
def test_taking_back_an_adopt_that_was_committed_asks(lab, how):
    parent = recorded(lab, "true")
    first, second = (worktree_fork(lab, parent, edit(n)) for n in (2, 8))
    lab.cli("adopt", first)
    git(lab.project, "commit", "-qam", "adopted")
    command = ("redo", first) if how == "redo" else ("adopt", second, "--instead")
    assert "committed since: a" in lab.cli(*command, status=3)["doubts"][0]


def test_adopt_leaves_what_a_check_saw_and_a_child_fork_changes_neither(lab):
    parent = recorded(lab, "true")
    fork = worktree_fork(lab, parent, "touch good")
    recorded(lab, "touch bad", on=fork)
    lab.cli("undo", fork)
    Path(lab.rows()[fork]["cwd"], "by-hand").touch()
    lab.cli("fork", fork)
    seen = lab.cli("compare", parent, fork, "--check", "ls")["b"]["check"]["output"].split()
    lab.cli("adopt", fork)
    assert seen == sorted(lab.tree().keys() - {".gitignore"}) == ["a", "by-hand", "good"]


def test_adopt_does_not_bring_back_a_new_file_that_a_fork_went_on_without(lab):
    fork = recorded(lab, "touch bad", on=lab.cli("fork", recorded(lab, "true"))["id"])
    lab.cli("undo", fork)
    recorded(lab, "touch good", on=fork)
    lab.cli("adopt", fork)
    assert set(lab.tree()) == {".gitignore", "a", "good"}


def test_a_shared_hunk_undone_in_a_worktree_is_in_its_diff_and_its_adopt(lab):
    parent = recorded(lab, edit(2))
    fork = worktree_fork(lab, parent, "touch b")
    lab.cli("undo", fork, "--hunk", hunks(parent, 1)[0])
    shown = [file["path"] for file in lab.cli("diff", fork)["files"]]
    assert shown == lab.cli("adopt", fork)["changed"] == ["a", "b"]
    assert changed(lab) == []


def test_a_fork_is_adopted_again_after_a_hard_reset(lab):
    fork = worktree_fork(lab, recorded(lab, "true"), edit(2) + "; touch new")
    lab.cli("adopt", fork)
    adopted = lab.tree()
    git(lab.project, "reset", "-q", "--hard")
    git(lab.project, "clean", "-fdq")
    assert lab.cli("adopt", fork)["changed"] == ["a", "new"]
    assert lab.tree() == adopted


def test_a_swap_spares_my_commit_that_the_first_fork_had_merged(lab):
    parent = recorded(lab, "true")
    first, second = (worktree_fork(lab, parent, edit(2, to=word)) for word in ("one", "two"))
    lab.put("mine", "my fix\n")
    lab.commit()
    git(lab.rows()[first]["cwd"], "merge", "-q", git(lab.project, "rev-parse", "HEAD"))
    assert lab.cli("adopt", first)["changed"] == ["a"]
    assert lab.cli("adopt", second, "--instead")["changed"] == ["a"]
    assert (changed(lab), lab.text("mine")) == (["two 2"], "my fix\n")


def test_undoing_a_hunk_writes_no_line_of_a_fork_that_an_adopt_took_out(lab):
    session = recorded(lab, "sed -i '5i shared' a")
    recorded(lab, "sed -i '5i rival' a", on=lab.cli("fork", session)["id"])
    recorded(lab, "sed -i s/shared/later/ a", on=session)
    lab.cli("adopt", session)
    assert changed(lab) == ["later"]
    lab.cli("undo", session, "--hunk", hunks(session, 1)[0], status=3)
    assert changed(lab) == ["later"]


def test_adopt_brings_a_line_that_was_out_while_a_rival_wrote_there(lab):
    parent = recorded(lab, "true")
    first = recorded(lab, edit(2, to="first"), on=lab.cli("fork", parent)["id"])
    lab.cli("adopt", parent)
    rival = recorded(lab, edit(2, to="rival"), on=lab.cli("fork", first)["id"])
    lab.cli("adopt", rival)
    assert changed(lab) == ["rival 2"]
    lab.cli("adopt", first)
    assert changed(lab) == ["first 2"]
