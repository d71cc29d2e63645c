"""Summaries, handoffs, the archive, export, import, naming and deleting."""

import asyncio
import json
import os
import shutil
import time

import pytest
from claude_agent_sdk import get_session_info
from claude_agent_sdk.testing import run_session_store_conformance

from tests.support.lab import ALLOW, bash, subagent, tree
from tests.support.recorded import recorded
from turnback.engine.api import ArchiveStore
from turnback.engine.demo.model import tool
from turnback.engine.managing.masking import masked
from turnback.storage.archive import copies

SECRET = "sk-ant-" + "a1b2c3d4" * 3


def four_turns(lab):
    session = None
    for word in ("ALPHA", "BRAVO", "CHARLIE", "DELTA"):
        session = recorded(
            lab, f"touch {word.lower()}.txt", on=session, prompt=word, reply=f"reply {word.lower()}"
        )
    return session


@pytest.mark.parametrize(
    ("direction", "asked_about", "kept"),
    [
        ("from", "alpha bravo charlie delta", "alpha bravo"),
        ("up-to", "alpha bravo", "charlie delta"),
    ],
)
def test_a_summary_stands_in_for_exactly_the_turns_it_covers(lab, direction, asked_about, kept):
    def mentioned():
        return " ".join(
            word
            for word in ("alpha", "bravo", "charlie", "delta")
            if word in lab.sent.lower().replace("“charlie”", "")
        )

    session = four_turns(lab)
    before = lab.file(session).read_bytes(), lab.tree()
    lab.model.scripts["MIND THE TESTS"] = ["the gist"]
    made = lab.cli(
        "rewind",
        session,
        "--before",
        3,
        "--summarize",
        direction,
        "--instructions",
        "MIND THE TESTS",
    )["id"]
    assert mentioned() == asked_about
    lab.run("NEXT", on=made)
    assert "the gist" in lab.sent
    assert mentioned() == kept
    assert all(word.upper() in lab.sent and f"reply {word}" in lab.sent for word in kept.split())
    assert (lab.file(session).read_bytes(), lab.tree()) == before
    assert {name: (row["parent"], row["shared_turns"]) for name, row in lab.rows().items()} == {
        session: (None, 0),
        made: (session, 2),
    }
    assert "*Summarized*" in lab.plain("export", made)


def test_a_failed_summary_leaves_nothing_behind(lab):
    session = recorded(lab, prompt="ONE")
    lab.model.scripts["Write a summary"] = [{"error": 400}]
    assert (
        "scripted failure"
        in lab.cli("rewind", session, "--before", 1, "--summarize", "from", status=1)["error"]
    )
    assert list(lab.rows()) == [session]


def test_a_handoff_is_shown_saved_restored_and_cleared(lab):
    os.environ["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    lab.commit()
    session = lab.sdk(
        f"WORK with {SECRET}",
        tool("TaskCreate", subject="Finish the tests", description=SECRET),
        tool("CronCreate", cron="*/5 * * * *", prompt="check the build"),
        bash("touch dirty.txt; tail -f /dev/null", run_in_background=True),
        "\n".join(f"line {n}" for n in range(30)),
    )
    asked = len(lab.model.requests)
    shown = lab.cli("handoff", session, "--save")
    assert shown["tasks"] == ["Finish the tests (pending)"]
    assert shown["loops"] == ["*/5 * * * *: check the build"]
    assert shown["uncommitted"] == ["dirty.txt"]
    assert len(shown["note"]) == 10
    assert SECRET not in json.dumps(shown) + str(tree(shown["saved"]))
    lab.cli("handoff", session, "--save", status=3)
    lab.cli("handoff", session, "--save", "--yes")
    restored = lab.cli("handoff", session, "--restore")
    assert restored["restart_by_hand"][0] == "*/5 * * * *: check the build"
    assert len(lab.model.requests) == asked
    assert "No handoff is saved" in lab.cli("handoff", session, "--restore", status=3)["error"]
    for successor in (restored["id"], lab.cli("fork", session)["id"]):
        lab.run("LIST", tool("TaskList"), on=successor)
        assert "Finish the tests" in json.dumps(lab.model.requests[-1]["messages"][-2:])
        assert "check the build" in lab.sent


def test_a_handoff_names_background_commands_until_they_end(lab, world):
    s = world.session()
    s.user("Serve")
    for name in ("serve", "build"):
        s.result(s.call("Bash", command=name), toolUseResult={"backgroundTaskId": name})
    s.user("<task-notification><task-id>build</task-id></task-notification>")
    assert lab.cli("handoff", s.save().id)["background"] == ["serve"]


def test_an_archived_session_outlives_claudes_cleanup(lab):
    lab.put("a.txt", "old\n")
    lab.model.scripts["HELP"] = ["helper's answer"]
    session, fresh = (
        lab.sdk("needle", *lab.edit("a.txt", "old", "new"), subagent("HELP"), "the reply"),
        lab.sdk("FRESH"),
    )
    os.utime(lab.file(session), (time.time() - 28 * 86400,) * 2)
    assert [row["id"] for row in lab.cli("list", "--expiring")] == [session]
    assert lab.cli("archive")["archived"] == [session]
    assert lab.cli("list", "--expiring") == []
    assert lab.plain("list").count("  archived") == 1
    transcript, helpers = lab.file(session).read_bytes(), tree(lab.file(session).with_suffix(""))
    for folder in (lab.folders.projects, lab.folders.claude / "file-history", lab.folders.cache):
        shutil.rmtree(folder)
    assert (
        {name: row["archived"] for name, row in lab.rows().items()}
        == {session: True}
        != {fresh: True}
    )
    assert "only in the archive" in lab.plain("list")
    assert lab.cli("search", "needle")[0]["id"] == session
    assert lab.cli("undo", session)["changed"] == ["a.txt"]
    lab.cli("redo", session)
    lab.run("ON", on=session)
    assert "the reply" in lab.sent
    assert lab.file(session).read_bytes().startswith(transcript)
    assert set(tree(lab.file(session).with_suffix(""))) >= set(helpers)
    lab.cli("rewind", session, "--before", 1, "--native", "--yes")
    assert lab.text("a.txt") == "old\n"


def test_a_copy_that_another_process_has_just_laid_out_is_listed(lab, world, monkeypatch):
    s = world.session().turn("Keep me").save()
    lab.cli("archive", s.id)
    s.path.unlink()
    lay_out = copies.lay_out_copies

    def after_another(*arguments):
        lay_out(*arguments)
        return lay_out(*arguments)

    monkeypatch.setattr(copies, "lay_out_copies", after_another)
    assert lab.rows()[s.id]["archived"]


def test_an_archived_session_stays_up_to_date_and_no_other_is_taken(lab):
    session = recorded(lab, prompt="ONE")
    lab.cli("archive", session)
    lab.run("TWO", on=session)
    lab.run("OTHER")
    shutil.rmtree(lab.folders.projects)
    assert list(lab.rows()) == [session]
    assert lab.history(session, "prompt") == ["ONE", "TWO"]


def test_archiving_can_be_automatic(lab):
    lab.configure("[archive]\nauto = true")
    session = lab.run("ONE")
    lab.run("TWO", on=session)
    shutil.rmtree(lab.folders.projects)
    assert lab.history(session, "prompt") == ["ONE", "TWO"]


async def test_the_archive_passes_the_sdks_conformance_suite(lab):
    paths = (lab.root / f"{number}.sqlite" for number in range(100))
    await run_session_store_conformance(lambda: ArchiveStore(next(paths)))


def test_an_sdk_program_can_mirror_into_the_archive(lab):
    session = lab.sdk(
        "MIRRORED", "kept", session_store=ArchiveStore(), enable_file_checkpointing=False
    )
    shutil.rmtree(lab.folders.projects)
    assert lab.history(session, "reply") == ["kept"]


def test_a_subagents_metadata_is_a_file_on_disk_and_an_entry_in_a_store(lab):
    lab.model.scripts["HELP"] = ["Helped."]
    mirrored = {"session_store": ArchiveStore(), "enable_file_checkpointing": False}
    sessions = [
        lab.sdk("MIRRORED", subagent("HELP"), **mirrored),
        lab.sdk("KEPT", subagent("HELP")),
    ]
    lab.cli("archive", sessions[1])
    project = lab.file(sessions[0]).parent
    shutil.rmtree(project)
    for session in sessions:
        lab.cli("archive", session, "--restore")
        (sidecar,) = (project / session).rglob("*.meta.json")
        name = sidecar.name.removesuffix(".meta.json")
        assert json.loads(sidecar.read_text())["agentType"] == "general-purpose"
        assert "agent_metadata" not in sidecar.with_name(f"{name}.jsonl").read_text()
        key = {"project_key": project.name, "session_id": session, "subpath": f"subagents/{name}"}
        log = asyncio.run(ArchiveStore().load(key))
        assert {e["agentType"] for e in log if e["type"] == "agent_metadata"} == {"general-purpose"}


async def test_an_append_that_the_sdk_retries_is_loaded_once(lab):
    store, key = ArchiveStore(lab.root / "store.sqlite"), {"project_key": "p", "session_id": "s"}
    entries = [{"type": "user", "uuid": "u"}, {"type": "tag", "tag": "t"}]
    for _ in range(2):
        await store.append(key, entries)
    assert await store.load(key) == [*entries, entries[1]]


@pytest.mark.parametrize("carrier", ["store", "bundle"])
def test_a_session_moves_to_another_home_and_project_path(lab, monkeypatch, carrier):
    lab.put("a.txt", "old\n")
    session = lab.sdk("ONE", *lab.edit("a.txt", "old", "new"), "the reply")
    if carrier == "store":
        (lab.root / "team.py").write_text(
            "from claude_agent_sdk import InMemorySessionStore\nSTORE = "
            "InMemorySessionStore()\ndef store(): return STORE\n"
        )
        monkeypatch.syspath_prepend(lab.root)
        lab.cli("archive", session, "--store", "team:store")
        key = lab.cli("archive", session, "--store", "team:store")["key"]
        source = (session, "--store", "team:store", f"--key={key}")
    else:
        source = (lab.cli("export", session, "-o", lab.root / "one.zip")["path"],)
    records, first = lab.records(session), lab.project
    lab.move_to("other home")
    lab.project = shutil.copytree(first, lab.root / "elsewhere")
    assert lab.cli("import", *source, "--cwd", lab.project)["cwd"] == str(lab.project)
    assert lab.records(session) == records
    lab.cli("import", *source, "--cwd", lab.project, status=3)
    lab.run("TWO", bash("touch b"), on=session)
    assert "the reply" in lab.sent
    assert lab.cli("rewind", session, "--before", 1)["changed"] == ["a.txt", "b"]
    assert (lab.text("a.txt"), (first / "a.txt").read_text()) == ("old\n", "new\n")


def test_export_masks_secrets_unless_told_not_to(lab, world):
    s = world.session()
    s.user(f"Use {SECRET}")
    s.tool("Bash", "DB_PASSWORD=hunter22\n```", command="env")
    s.save()
    for flags in ([], ["--format", "json"]):
        assert not {SECRET, "hunter22"} & set(
            lab.plain("export", s.id, *flags).replace("=", " ").replace('"', " ").split()
        )
        assert SECRET in lab.plain("export", s.id, "--no-mask", *flags)
    assert lab.cli("export", s.id)["turns"][0]["entries"][1]["text"] == "DB_PASSWORD=[masked]\n```"
    lab.put("taken.md", "mine")
    lab.cli("export", s.id, "-o", "taken.md", status=3)
    assert lab.text("taken.md") == "mine"


def test_an_export_holds_a_subagents_steps_masked_too(lab):
    lab.model.scripts["HELP"] = [bash(f"echo {SECRET}"), "Helped"]
    session = lab.run("DELEGATE", subagent("HELP"))
    (call,) = [e for e in lab.cli("export", session)["turns"][0]["entries"] if "steps" in e]
    assert [step["text"] for step in call["steps"]] == ["HELP", "[masked]", "Helped"]
    assert "> **Bash** (done)" in lab.plain("export", session)
    assert SECRET not in lab.plain("export", session)


@pytest.mark.parametrize(
    "template",
    [
        "postgres://app:{}@db/x",
        "Authorization: Bearer {}",
        '{{"api_key": "{}"}}',
        "export AWS_SECRET_ACCESS_KEY={}",
        "login --password {}",
        "ghp_{}{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}",
        "token: {}",
    ],
)
def test_secrets_are_masked_by_their_shape(template):
    assert "s3cr3tvalue" not in masked(template.format("s3cr3tvalue", "s3cr3tvalue"))
    assert masked("the token count is 5") == "the token count is 5"


def test_rename_and_tag_agree_with_the_sdk(lab, world):
    s = world.session().turn("One")
    s.save(s.data()[:-1])
    assert lab.cli("rename", s.id, "Better")["title"] == "Better"
    assert lab.cli("tag", s.id, "keep")["tag"] == "keep"
    info = get_session_info(s.id)
    assert (info.custom_title, info.tag) == ("Better", "keep")
    assert lab.records(s.id)[:2] == s.records
    assert lab.cli("tag", s.id)["tag"] is None


def test_a_session_can_leave_claude_for_the_archive_and_come_back(lab):
    lab.put("a", "old\n")
    session = lab.sdk("ONE", *lab.edit("a", "old", "new"))
    lab.cli("archive", session)
    lab.sdk("TWO", resume=session)
    file, checkpoints = lab.file(session), lab.folders.claude / "file-history" / session
    before = file.read_bytes(), {name: state[1] for name, state in tree(checkpoints).items()}
    lab.cli("delete", session, status=3)
    assert "--keep-archive" in lab.stderr
    gone = lab.cli("delete", session, "--keep-archive")["paths"]
    assert {str(file), str(checkpoints)} <= set(gone)
    assert not any(map(os.path.exists, gone))
    assert lab.history(session, "prompt") == ["ONE", "TWO"]
    lab.cli("delete", session, "--keep-archive", status=3)
    lab.cli("archive", session, "--restore")
    assert (file.read_bytes(), {n: state[1] for n, state in tree(checkpoints).items()}) == before


def test_delete_asks_and_then_leaves_none_of_the_text(lab):
    session = lab.run("SHARED", flags=ALLOW)
    fork = lab.fork(session, "FORK")["id"]
    lab.run("zanzibar", lab.write("a", "a"), on=session)
    lab.cli("archive", session)
    lab.cli("handoff", session, "--save")
    lab.cli("delete", session, status=3)
    assert "holds a copy" in lab.stderr
    assert lab.cli("search", "zanzibar")
    assert lab.cli("delete", session, "--yes")["forks"] == [fork]
    assert list(lab.rows()) == [fork]
    assert lab.history(fork, "prompt") == ["SHARED", "FORK"]
    assert "zanzibar" not in str(tree(lab.home / ".turnback")) + str(tree(lab.folders.projects))
    assert not (lab.folders.claude / "file-history" / session).exists()
