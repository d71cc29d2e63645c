"""Undo for turns that turnback recorded, through the real CLI wherever it has a part."""

import json
import os
import shutil

from claude_agent_sdk import PermissionResultAllow

from tests.support.lab import ALLOW, bash, git, subagent, tree
from tests.support.recorded import recorded
from turnback.engine.api import record_turns

LINES = "".join(f"line {n}\n" for n in range(1, 13))


def test_undo_takes_out_all_of_the_agents_work_and_none_of_the_persons(lab):
    for name in ("sed.txt", "log.txt", "gone.txt", "run.sh", "helped.txt"):
        lab.put(name, LINES)
    lab.commit()
    start = lab.tree()
    lab.model.scripts["HELP"] = [*lab.edit("helped.txt", "line 3", "three")]
    session = lab.run(
        "WORK",
        lab.write("deep/new.txt", "new\n"),
        [bash("sed -i 's/line 2$/two/' sed.txt"), bash("echo more >> log.txt")],
        bash("rm gone.txt && mkdir -p empty/inner && chmod +x run.sh && ln -s run.sh link"),
        subagent("HELP"),
    )
    assert lab.history(session, "coverage") == ["workspace"]
    assert {"path": "sed.txt", "added": 1, "removed": 1} in lab.history(session, "files")[0]
    lab.put("sed.txt", lab.text("sed.txt").replace("line 10", "mine"))
    lab.put("mine.txt", "mine\n")
    end, repository = lab.tree(), tree(lab.project / ".git")

    assert lab.cli("undo", session)["uncovered"] == []
    mine = {
        "sed.txt": (start["sed.txt"][0], LINES.replace("line 10", "mine").encode()),
        "mine.txt": end["mine.txt"],
    }
    assert lab.tree() == start | mine
    lab.cli("redo", session)
    assert lab.tree() == end
    assert tree(lab.project / ".git") == repository


def test_a_save_while_the_model_thinks_is_the_persons(lab):
    lab.put("a.txt", LINES)

    def save_then_answer():
        lab.put("a.txt", lab.text("a.txt").replace("line 6", "mine"))
        lab.put("mine.txt", "mine")
        return bash("sed -i 's/line 11/eleven/' a.txt")

    session = lab.run("WORK", bash("sed -i 's/line 1$/one/' a.txt"), save_then_answer)
    assert lab.cli("undo", session)["unattributed"] == ["a.txt", "mine.txt"]
    assert lab.text("a.txt") == LINES.replace("line 6", "mine")
    assert lab.cli("rewind", session, "--before", 1, "--include", "mine.txt")["changed"] == [
        "mine.txt"
    ]


def test_record_turns_covers_sdk_agents_and_a_save_during_a_permission_wait(lab):
    async def save_then_allow(*_):
        lab.put("mine.txt", "mine")
        return PermissionResultAllow()

    given = {"allowed_tools": [], "permission_mode": "default", "can_use_tool": save_then_allow}
    session = lab.sdk("WORK", bash("touch made"), wrap=record_turns, **given)
    assert lab.cli("undo", session)["changed"] == ["made"]
    assert set(lab.tree()) == {"mine.txt"}


def test_bytes_come_back_exactly_whatever_git_is_told(lab):
    lab.put(".gitattributes", "* text=auto eol=lf ident filter=shout\n")
    lab.put("crlf.txt", b"$Id$\r\nb\r\n")
    lab.put("latin.txt", b"caf\xe9\n").chmod(0o640)
    lab.put("image.bin", bytes(range(256)))
    lab.put("private/key", "k").parent.chmod(0o700)
    lab.put(os.fsdecode(b"odd \xff\n:name"), "odd")
    (lab.project / "link").symlink_to("nowhere")
    (lab.home / ".gitconfig").write_text(
        '[core]\nautocrlf = true\n[filter "shout"]\nclean = tr a-z A-Z\n'
    )
    lab.commit()
    start = lab.tree()
    os.environ.update(GIT_DIR="/nonexistent", GIT_INDEX_FILE=str(lab.project / "stray-index"))
    session = lab.run(
        "WORK", bash("rm -r private link odd* *.txt; mv image.bin private; mkdir link")
    )
    lab.cli("undo", session)
    assert lab.tree() == start


def test_nested_repositories_and_edited_ignored_files_are_covered_and_limits_are_named(lab):
    lab.configure("[snapshots]\nmax_file_mb = 0.001")
    lab.put(".gitignore", ".env\n*.log\nbuild/\n")
    lab.put(".env", "A=1\n")
    lab.put("build/tracked.txt", "t")
    lab.put("big.bin", "x" * 5000)
    lab.put("vendor/lib.txt", "lib\n")
    git(lab.project / "vendor", "init", "-q")
    git(lab.project, "init", "-q")
    git(lab.project, "add", "-f", "build/tracked.txt")
    shell = "for f in vendor/lib.txt out.log big.bin build/tracked.txt; do echo x >> $f; done"
    session = lab.run(
        "WORK", *lab.edit(".env", "A=1", "A=2"), bash(shell), flags=(*ALLOW, "--allow", "Edit")
    )
    result = lab.cli("undo", session)
    assert result["changed"] == [".env", "build/tracked.txt", "out.log", "vendor/lib.txt"]
    assert result["uncovered"] == [
        "Changed, but not recorded, since it is over the size limit: big.bin."
    ]
    assert lab.text(".env") == "A=1\n"
    lab.cli("redo")
    assert "Undid turn 1, but only in part: " in lab.plain("undo")


def test_a_changed_gitignore_proves_nothing(lab):
    lab.put(".gitignore", "secrets/\n.env\n")
    lab.put("secrets/key", "k")
    lab.put(".env", "e")
    start = lab.tree()
    session = recorded(lab, ": > .gitignore", prompt="WORK")
    assert lab.cli("undo", session)["changed"] == [".gitignore"]
    assert lab.tree() == start
    lab.configure("[snapshots]\nignored_mb = 0")
    recorded(lab, "mv .env env.txt", on=session, prompt="MOVE")
    assert "disappeared with no record" in lab.cli("undo", session, status=3)["doubts"][0]


def test_a_commit_stays_and_a_merge_under_way_is_a_doubt(lab):
    lab.commit()
    commit = "git add . && git -c user.name=a -c user.email=a@example.invalid commit -qm work"
    session = recorded(lab, f"touch a && {commit}", prompt="COMMIT")
    head = git(lab.project, "rev-parse", "HEAD")
    assert lab.cli("undo", session)["notes"] == [f"The commit {head[:7]} that turn 1 made stays."]
    assert git(lab.project, "rev-parse", "HEAD") == head
    lab.cli("redo", session)

    lab.put(".git/MERGE_HEAD", head)
    assert lab.cli("undo", session, status=3)["doubts"][0].startswith("A git merge is under way.")


def test_a_move_of_head_is_a_doubt_in_a_turn_that_an_earlier_release_recorded(lab):
    lab.commit()
    lab.put("a", "committed")
    lab.commit()
    session = recorded(lab, "git checkout -q HEAD~")
    (log,) = (lab.folders.data / "turns").glob("*.jsonl")
    lines = map(json.loads, log.read_text().split("\n")[1:])
    old = ({k: v for k, v in line.items() if k not in ("git", "took", "brought")} for line in lines)
    log.write_text("\n".join(map(json.dumps, old)))
    assert "moved git's HEAD" in lab.cli("undo", session, status=3)["doubts"][0]


def test_other_sessions_in_the_workspace_are_a_doubt_and_their_work_survives(lab):
    first, seen = recorded(lab, lab.write("first", "1"), prompt="FIRST"), []

    def meanwhile():
        seen.extend(lab.cli("undo", first, status=3)["doubts"])
        lab.sdk("OTHER", lab.write("theirs", "t"))
        return lab.write("ours", "o")

    second = lab.sdk("SECOND", meanwhile, wrap=record_turns)
    assert "running in this workspace now" in seen[0]
    assert "“OTHER” was writing" in lab.cli("undo", second, status=3)["doubts"][0]
    lab.cli("undo", second, "--yes")
    assert set(lab.tree()) == {"first", "theirs"}


def test_the_next_prompt_names_the_rewound_files_and_then_redo_asks(lab):
    session = recorded(lab, "touch made.txt", prompt="ONE")
    lab.cli("undo", session)
    lab.run("TWO", on=session)
    assert lab.sent.count("made.txt (deleted)") == 1
    lab.run("THREE", on=session)
    assert lab.sent.count("made.txt (deleted)") == 1
    assert lab.history(session, "prompt") == ["ONE", "TWO", "THREE"]
    assert "A turn has run since" in lab.cli("redo", session, status=3)["doubts"][0]


def test_undo_names_the_turns_that_it_passes_over(lab):
    session = recorded(lab, lab.write("a", "a"), prompt="ONE")
    recorded(lab, lab.write("b", "b"), on=session, prompt="TWO")
    recorded(lab, on=session, prompt="TALK")
    assert lab.cli("undo", session)["notes"] == ["Turn 3 changed no file."]
    assert lab.cli("undo", session)["notes"] == []
    assert lab.tree() == {}


def test_the_ways_to_rewind(lab):
    session = recorded(lab, "touch a", prompt="ONE")
    recorded(lab, "touch b1 b2", on=session, prompt="TWO")
    lab.run("THREE", bash("touch c"), on=session, flags=(*ALLOW, "--max-turns", 1), status=1)
    transcript = lab.file(session).read_bytes()
    assert lab.cli("rewind", session, "--before", 2, "--only-turn", "--path", "b1")["changed"] == [
        "b1"
    ]
    assert lab.history(session, "undone") == ["no", "partly", "no"]
    talk = lab.cli("rewind", session, "--before", 2, "--restore", "conversation")
    assert (talk["changed"], lab.rows()[talk["id"]]["turns"]) == ([], 1)
    both = lab.cli("rewind", session, "--before", 2, "--restore", "both")
    assert both["changed"] == ["b2", "c"]
    lab.cli("redo", session, "--operation", 1)
    assert set(lab.tree()) == {"a", "b1"}
    lab.cli("redo", both["id"])
    assert set(lab.tree()) == {"a", "b1", "b2", "c"}
    assert [op["reversed"] for op in lab.cli("operations", session)] == [True, True, False, False]
    assert lab.file(session).read_bytes() == transcript
    assert "There is no turn 9" in lab.cli("rewind", session, "--before", 9, status=2)["error"]


def test_a_tree_past_the_limit_falls_back_to_checkpoints(lab):
    lab.configure("[snapshots]\nmax_files = 2")
    for name in "abc":
        lab.put(name, name)
    session = lab.run("WORK", lab.write("new", "n"))
    assert "more than 2 files" in lab.stderr
    assert lab.history(session, "coverage") == ["edits"]
    assert lab.cli("undo", session)["changed"] == ["new"]


def test_without_git_undo_still_works_from_checkpoints(lab):
    programs = lab.root / "bin"
    programs.mkdir()
    for name in ("sh", "bash"):
        (programs / name).symlink_to(shutil.which(name))
    os.environ["PATH"] = str(programs)
    session = lab.run("WORK", lab.write("new", "n"))
    assert "git is not installed" in lab.stderr
    assert lab.cli("undo", session)["changed"] == ["new"]


def test_gc_prunes_by_age_and_size_but_keeps_what_redo_needs(lab):
    session = lab.run("ONE", bash("head -c 300000 /dev/urandom > one"))
    lab.run("TWO", bash("rm one"), on=session)
    lab.run("THREE", bash("echo three > three"), on=session)
    assert lab.cli("gc")["turns"] == 0
    assert lab.cli("gc", "--keep-mb", 0.1)["turns"] == 2
    assert lab.history(session, "coverage") == ["edits", "edits", "workspace"]
    lab.cli("undo", session)
    assert lab.cli("gc", "--keep-days", 0)["turns"] == 1
    lab.cli("redo", session)
    assert lab.text("three") == "three\n"
    lab.run("FOUR", bash("rm three"), on=session)
    assert lab.cli("undo", session)["changed"] == ["three"]


def test_a_notification_that_arrives_mid_turn_does_not_split_the_record(lab):
    wait = "until [ -e ../ended ]; do :; done; for i in $(seq 300); do /bin/true; done; touch a"
    background = bash("touch ../ended", run_in_background=True)
    session = lab.run("WORK", background, bash(wait), bash("touch b"))
    result = lab.cli("undo", session)
    assert result["changed"] == ["a", "b"]
    assert "went on in the background" in result["uncovered"][0]
