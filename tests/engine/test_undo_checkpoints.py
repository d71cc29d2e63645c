"""Undo for sessions that ran without turnback, from Claude's own checkpoints."""

import asyncio
import json
import shutil

from claude_agent_sdk import fork_session

from tests.support.lab import bash, subagent, tree
from tests.support.talking import until
from tests.support.transcripts import World
from turnback.engine.demo.model import tool

LINES = "".join(f"line {n}\n" for n in range(1, 13))


def recorded_edit(lab, path, before, old, new):
    session = World(lab.folders.claude, lab.project).session()
    session.checkpoint(session.user("Edit it"), {path: before})
    session.tool("Edit", file_path=str(lab.project / path), old_string=old, new_string=new)
    session.reply("Done.")
    return session.save()


def test_undo_walks_back_and_redo_forward_keeping_a_persons_edits(lab):
    lab.put("a.txt", LINES)
    session = lab.sdk("ONE", *lab.edit("a.txt", "line 2\n", "two\n"), lab.write("new.txt", "new\n"))
    lab.put("a.txt", lab.text("a.txt").replace("line 6", "mine"))
    lab.sdk("TWO", *lab.edit("a.txt", "line 11", "eleven"), resume=session)

    def reply_once_checkpointed():
        """Claude writes the checkpoint in the background, and can leave before it has."""
        asyncio.run(until(lambda: lab.file(session).read_text().count("history-snapshot") >= 3))
        return "no tools"

    lab.sdk("CHAT", reply_once_checkpointed, resume=session)
    end = lab.tree()
    assert lab.history(session, "coverage") == ["edits"] * 3
    assert lab.cli("undo", session, "--dry-run")["changed"] == ["a.txt"]
    assert lab.tree() == end
    assert lab.cli("undo", session)["changed"] == ["a.txt"]
    assert lab.history(session, "undone") == ["no", "yes", "no"]
    assert lab.cli("undo", session)["changed"] == ["a.txt", "new.txt"]
    assert lab.text("a.txt") == LINES.replace("line 6", "mine")
    assert "Nothing to undo" in lab.cli("undo", session, status=3)["error"]
    lab.cli("redo", session)
    lab.cli("redo", session)
    assert lab.tree() == end
    lab.cli("redo", session, status=3)


def test_turnbacks_rewind_and_claudes_own_give_the_same_bytes(lab):
    files = {
        "crlf": (b"a\r\nb\r\n", "a\nb", "A\nZ\nb"),
        "mixed": (b"a\r\nb\nc\r\nd\r\n", "b\nc", "B\nZ\nC"),
        "bom": (b"\xef\xbb\xbfa\nb\n", "b", "B"),
        "wide": ("\ufeffa\r\nb\r\n".encode("utf-16-le"), "b", "B\nC"),
        "deleted line": (b"a\nb\nc\n", "b", ""),
        "curly": ("say “hi”\n".encode(), 'say "hi"', 'say "yo"'),
        "tabs": (b"\ta\n\tb", "a", "$& \\1  \n\tq"),
    }
    steps = []
    for name, (content, old, new) in files.items():
        lab.put(name, content)
        steps += lab.edit(name, old, new)
    lab.put("all", "x x x\n").chmod(0o750)
    start = lab.tree()
    session = lab.sdk("ONE", *steps, *lab.edit("all", "x", "y", replace_all=True))
    lab.sdk(
        "TWO", lab.read("bom"), lab.write("bom", "n \nm\n"), lab.write("new", "n"), resume=session
    )
    end = lab.tree()
    ours = lab.cli("rewind", session, "--before", 1)
    assert ours["changed"] == sorted([*files, "all", "new"])
    assert lab.tree() == start
    lab.cli("redo", session)
    assert (
        "overwrites" in lab.cli("rewind", session, "--before", 1, "--native", status=3)["doubts"][0]
    )
    assert (
        lab.cli("rewind", session, "--before", 1, "--native", "--yes")["changed"] == ours["changed"]
    )
    assert lab.tree() == start
    lab.cli("redo", session)
    assert lab.tree() == end


def test_redo_brings_back_what_claudes_own_rewind_overwrote(lab):
    lab.put("a.txt", LINES)
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]}
    session = lab.sdk("ONE", *lab.edit("a.txt", "line 2\n", "two\n"))
    lab.put(".claude/settings.json", json.dumps({"hooks": hook}))
    lab.put("a.txt", "all mine\n")
    lab.cli("rewind", session, "--before", 1, "--native", "--yes")
    assert lab.text("a.txt") == LINES
    assert "hook-ran" not in lab.tree()
    lab.cli("redo", session)
    assert lab.text("a.txt") == "all mine\n"


def test_a_conflict_stops_and_then_keeps_or_overwrites(lab):
    session = recorded_edit(lab, "a.txt", "old\n", "old", "agent").id
    lab.put("a.txt", "mine\n")
    refused = lab.cli("undo", session, "--yes", status=3)
    assert (refused["changed"], refused["conflicts"]) == ([], ["a.txt"])
    assert "left as it is" in lab.cli("undo", session, "--on-conflict", "keep")["uncovered"][0]
    assert lab.text("a.txt") == "mine\n"
    lab.cli("redo", session)
    lab.cli("undo", session, "--on-conflict", "overwrite")
    assert lab.text("a.txt") == "old\n"
    lab.cli("redo", session)
    assert lab.text("a.txt") == "mine\n"


def test_a_file_that_was_kept_is_not_called_undone_and_a_rewind_asks_again(lab):
    session = lab.sdk("ONE", lab.write("a", "agent\n"), lab.write("b", "agent\n"))
    lab.put("a", "mine\n")
    lab.cli("undo", session, "--on-conflict", "keep")
    assert lab.history(session, "undone") == ["partly"]
    assert "You kept a" in lab.cli("undo", session, status=3)["error"]
    assert lab.cli("rewind", session, "--before", 1, status=3)["conflicts"] == ["a"]
    lab.cli("rewind", session, "--before", 1, "--on-conflict", "overwrite")
    assert (lab.history(session, "undone"), lab.tree()) == (["yes"], {})
    lab.cli("redo", session)
    assert (lab.history(session, "undone"), lab.text("a")) == (["partly"], "mine\n")
    lab.cli("redo", session)
    assert (lab.history(session, "undone"), lab.text("b")) == (["no"], "agent\n")


def test_a_file_that_a_redo_kept_stays_undone_and_is_offered_again(lab):
    session = lab.sdk("ONE", lab.write("a", "agent\n"), lab.write("b", "agent\n"))
    lab.cli("undo", session)
    lab.put("a", "mine\n")
    assert lab.cli("redo", session, "--on-conflict", "keep")["changed"] == ["b"]
    assert lab.history(session, "undone") == ["partly"]
    lab.cli("redo", session, "--on-conflict", "keep", status=3)
    (lab.project / "a").unlink()
    lab.put("b", "mine\n")
    assert lab.cli("redo", session)["changed"] == ["a"]
    assert (lab.text("a"), lab.text("b")) == ("agent\n", "mine\n")
    assert lab.history(session, "undone") == ["no"]
    assert "Nothing to redo" in lab.cli("redo", session, status=3)["error"]


def test_lines_added_around_and_among_the_agents_survive_a_merge_by_lines(lab):
    lab.put("a", "0\r\n1\r\n")
    session = lab.run("ONE", bash("printf 'x\\r\\ny\\r\\n' >> a"))
    mine = "0\r\n1\r\nabove\r\nx\r\namong\r\ny\r\nbelow"
    lab.put("a", mine)
    assert "lines next to" in lab.plain("undo", session, status=3)
    assert lab.cli("undo", session, "--on-conflict", "merge")["notes"] == []
    assert lab.text("a") == "0\r\n1\r\nabove\r\namong\r\nbelow"
    lab.cli("redo", session)
    assert lab.text("a") == mine


def test_a_merge_by_lines_gives_up_only_the_edited_line_and_names_it(lab):
    lab.put("a", "# shop\n")
    session = lab.run("ONE", bash("printf '| A | 10 off |\\n| B | 25 off |\\n' >> a"))
    section = "\n## Shipping\n| C | 50 off |\n"
    lab.put("a", f"# shop\n| A | 10 off |\n| B | 30 off |\n{section}")
    (note,) = lab.cli("undo", session, "--on-conflict", "merge")["notes"]
    assert note.startswith("a loses 1 edited line: “| B | 30 off |”.")
    assert lab.text("a") == f"# shop\n{section}"


def test_an_undo_says_when_it_kept_other_edits(lab):
    lab.put("a", "1\n2\n3\n4\n")
    session = lab.sdk("ONE", *lab.edit("a", "1", "one"))
    assert "Other edits" not in lab.plain("undo", session) + lab.plain("redo", session)
    lab.put("a", "one\n2\n3\nmine\n")
    assert "restored a. Other edits to it stay." in lab.plain("undo", session)


def test_a_merge_by_lines_stops_at_a_file_that_has_none(lab):
    session = lab.run("ONE", lab.write("a", "agent\n"))
    lab.put("a", "mine\n")
    assert lab.cli("undo", session, "--on-conflict", "merge", status=3)["conflicts"] == ["a"]
    assert lab.text("a") == "mine\n"


def test_an_edit_that_does_not_fit_its_backup_is_a_conflict(lab):
    session = recorded_edit(lab, "a.txt", "something else\n", "old", "agent").id
    lab.put("a.txt", "agent\n")
    assert lab.cli("undo", session, status=3)["conflicts"] == ["a.txt"]


def test_what_checkpoints_miss_is_named_and_a_possible_move_needs_a_yes(lab):
    lab.put("a.txt", "precious\n")
    lab.model.scripts["HELP"] = [lab.write("helper.txt", "h")]
    session = lab.sdk("ONE", bash("mv a.txt b.txt"), lab.write("a.txt", "new\n"), subagent("HELP"))
    assert "may have moved" in lab.cli("undo", session, status=3)["doubts"][0]
    told = lab.plain("undo", session, "--yes")
    assert "as far as it was recorded" in told
    assert "1 shell command, 1 subagent" in told
    assert set(lab.tree()) == {"b.txt", "helper.txt"}


def test_a_fork_uses_its_ancestors_checkpoints_and_nothing_is_reversed_twice(lab):
    lab.put("a.txt", LINES)
    parent = lab.sdk("ONE", *lab.edit("a.txt", "line 2\n", "two\n"))
    fork = fork_session(parent).session_id
    assert "Nothing to undo in this fork" in lab.cli("undo", fork, status=3)["error"]
    assert "cannot reach" in lab.cli("rewind", fork, "--before", 1, "--native", status=3)["error"]
    assert lab.cli("rewind", fork, "--before", 1)["changed"] == ["a.txt"]
    assert lab.history(parent, "undone") == ["yes"]
    lab.cli("undo", parent, status=3)
    assert lab.cli("rewind", parent, "--before", 1)["changed"] == []


def test_coverage_none_stops_undo_with_the_reason(lab):
    unrecorded = lab.sdk("ONE", lab.write("a", "a"), enable_file_checkpointing=False)
    assert "no snapshot and no checkpoint" in lab.cli("undo", unrecorded, status=3)["uncovered"][0]
    lab.cli("rewind", unrecorded, "--before", 1, status=3)

    lab.put("b", "agent\n")
    session = recorded_edit(lab, "b", "old\n", "old", "agent")
    shutil.rmtree(lab.folders.claude / "file-history")
    assert "deleted its backup" in lab.cli("undo", session.id, status=3)["error"]
    for unknown_form in ({"b": {"copy": "x"}}, {"b": {"backupFileName": "../../secret"}}, ["b"]):
        session.records[1]["snapshot"]["trackedFileBackups"] = unknown_form
        assert "does not know" in lab.cli("undo", session.save().id, status=3)["error"]
        assert lab.history(session.id, "coverage") == ["none"]
    assert lab.text("b") == "agent\n"


def test_a_path_outside_the_workspace_is_shown_and_confirmed_first(lab):
    outside = lab.put("../outside.txt", "agent\n").resolve()
    session = recorded_edit(lab, "../outside.txt", "old\n", "old", "agent").id
    assert lab.cli("undo", session, status=3)["doubts"] == [f"{outside} is outside the workspace."]
    assert outside.read_text() == "agent\n"
    assert lab.cli("undo", session, "--yes")["changed"] == [str(outside)]
    assert outside.read_text() == "old\n"


def test_nothing_is_written_through_a_symlinked_parent_or_into_git(lab):
    lab.put("../elsewhere/a", "agent\n")
    (lab.project / "sub").symlink_to(lab.root / "elsewhere")
    lab.commit()
    lab.put(".git/hooks/pre-commit", "agent\n")
    before = tree(lab.root / "elsewhere"), tree(lab.project, skip=())
    for path, reason in (("sub/a", "is a link"), (".git/hooks/pre-commit", "never writes there")):
        session = recorded_edit(lab, path, "planted\n", "planted", "agent").id
        result = lab.cli("undo", session, "--yes", "--on-conflict", "overwrite", "--dry-run")
        assert result["changed"] == []
        assert reason in result["uncovered"][0]
    lab.cli("undo", session, "--yes", "--on-conflict", "overwrite", status=3)
    assert (tree(lab.root / "elsewhere"), tree(lab.project, skip=())) == before


def test_a_notebook_edit_is_undone(lab):
    cell = {"cell_type": "code", "id": "c", "source": "1", "metadata": {}, "outputs": []}
    path = lab.put(
        "n.ipynb", json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    )
    start = lab.tree()
    change = tool("NotebookEdit", notebook_path=str(path), cell_id="c", new_source="2")
    session = lab.sdk("ONE", lab.read("n.ipynb"), change)
    assert lab.cli("undo", session)["changed"] == ["n.ipynb"]
    assert lab.tree() == start


def test_a_name_that_no_disk_could_hold_is_shown_and_never_written(lab, world):
    session, path = world.session(), f"{lab.project}/a\0b"
    session.checkpoint(session.user("Write", promptId="p"), {path: "old"})
    session.tool("Write", file_path=path, content="new")
    session.reply("Done.")
    session.save()
    assert len(lab.cli("diff", session.id)["files"]) == 1
    lab.cli("undo", session.id, "--yes", "--on-conflict", "overwrite", status=3)
    assert (lab.tree(), lab.cli("operations", session.id)) == ({}, [])
