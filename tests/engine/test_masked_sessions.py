"""Bundles and pushes leave without their secrets, and the mask never reaches a file."""

import json
import sys
import types
import zipfile

import pytest
from claude_agent_sdk import InMemorySessionStore

from tests.support.lab import bash, subagent
from turnback.storage.transcripts.mask import MASK

SECRET = "wJalr" + "Zq7" * 9
SETTING = f"DB_PASSWORD={SECRET}\n"


def bundled(lab, session, *flags):
    path = lab.root / f"bundle{len(flags)}.zip"
    told = lab.cli("export", session, "-o", path, *flags)
    with zipfile.ZipFile(path) as bundle:
        return told, {name: bundle.read(name) for name in bundle.namelist()}


def move_by_bundle(lab, session):
    path = bundled(lab, session)[0]["path"]
    lab.move_to("other home")
    lab.cli("import", path)


@pytest.fixture
def push(lab, monkeypatch):
    """Pushes a session, and returns what the command told and the records that the store has."""
    store = InMemorySessionStore()
    monkeypatch.setitem(sys.modules, "crew", types.SimpleNamespace(store=lambda: store))

    def push(session, *flags):
        told = lab.cli("archive", session, "--store", "crew:store", "--key", "k", *flags)
        return told, store.get_entries({"project_key": "k", "session_id": session})

    return push


def test_no_part_of_a_bundle_holds_the_secret_and_it_resumes(lab):
    lab.put(".env", f"A=1\n{SETTING}")
    lab.model.scripts["HELP"] = [bash(f"echo {SECRET}"), "Helped"]
    long = bash(f"seq 30000; echo {SECRET}")
    session = lab.sdk(f"Use {SECRET}", *lab.edit(".env", "A=1", "A=2"), subagent("HELP"), long)
    slug = json.dumps({"type": "plan", "slug": "plan"})
    lab.file(session).write_text(f'{lab.file(session).read_text()}{slug}\n{{"cut": "{SECRET}\n')
    for name, data in {
        f"tasks/{session}/1.json": json.dumps({"id": "1", "subject": SECRET}).encode(),
        "plans/plan.md": SECRET.encode("utf-16"),
    }.items():
        (lab.folders.claude / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.folders.claude / name).write_bytes(data)

    def holders(parts):
        forms = (SECRET.encode(), SECRET.encode("utf-16-le"))
        found = [name for name, data in parts.items() if any(form in data for form in forms)]
        return {name.rpartition("/")[0] for name in found}

    told, parts = bundled(lab, session, "--no-mask")
    assert (told["masked"], told["masked_values"]) == (False, 0)
    folders = {"", "checkpoints", "plans", "session/subagents", "session/tool-results", "tasks"}
    assert holders(parts) == folders
    told, parts = bundled(lab, session)
    assert (told["masked"], told["masked_values"], holders(parts)) == (True, 1, set())
    lab.move_to("other home")
    lab.cli("import", told["path"])
    lab.run("NEXT", on=session)
    assert f"DB_PASSWORD={MASK}" in lab.sent


def test_ids_and_images_stay_and_signed_thinking_is_whole_or_gone(lab, world):
    s = world.session()
    prompt = s.user("One")
    image = {"type": "image", "source": {"type": "base64", "data": f"AAAA{SECRET}AAAA"}}
    clean = {"type": "thinking", "thinking": "Hm.", "signature": SECRET}
    s.user([image]), s.reply(clean), s.reply(clean | {"thinking": SETTING})
    s.tool("Bash", f"SESSION_TOKEN={prompt['uuid']}", command="env")
    move_by_bundle(lab, s.save().id)
    records = lab.records(s.id)
    assert records[:3] == s.records[:3]
    assert [block["type"] for block in records[3]["message"]["content"]] == ["text"]
    assert records[-1]["message"]["content"][0]["content"] == f"SESSION_TOKEN={MASK}"


def test_a_named_field_and_each_line_of_a_private_key_are_masked(lab, world):
    s, line = world.session().turn("One"), "MIIE" + "vQ1b" * 15
    key = "-----{0} PRIVATE KEY-----"
    s.tool("Bash", f"{key.format('BEGIN')}\n{line}\n{key.format('END')}", command="cat key")
    s.result(s.call("login", password=SECRET), toolUseResult={"lines": [f"+{line}"], SECRET: 1})
    told, parts = bundled(lab, s.save().id)
    assert told["masked_values"] == 2
    assert not [text for text in (SECRET, line) if text.encode() in parts["transcript.jsonl"]]


def test_documents_mask_a_bare_value_and_say_how_many(lab, world):
    s = world.session().turn(f"Use {SECRET}")
    s.tool("Bash", SETTING, command="env")
    assert SECRET not in lab.plain("export", s.save().id)
    assert lab.stderr == "Masked 1 value.\n"
    assert lab.cli("export", s.id)["masked_values"] == 1
    assert "Masked 1 value." in lab.plain("export", s.id, "-o", "one.md")


def test_a_push_is_masked_and_sent_once(lab, world, push):
    s = world.session().turn(f"Use {SECRET}").note("last-prompt", lastPrompt=SETTING).save()
    for _ in range(2):
        told, stored = push(s.id)
        assert (told["masked_values"], len(stored), lab.stderr) == (1, len(s.records), "")
    assert SECRET not in json.dumps(stored)


def test_a_push_says_that_the_store_got_a_secret_earlier(lab, world, push):
    s = world.session().turn("One").note("last-prompt", lastPrompt=SETTING).save()
    assert push(s.id, "--no-mask")[1] == s.records
    assert push(s.id)[1] == s.records
    assert "still holds a secret" in lab.stderr


@pytest.fixture
def imported(lab):
    """A masked session, whose secret is in one file's checkpoint and in another's Write."""
    lab.put(".env", f"A=1\n{SETTING}"), lab.put("plain", "old\n")
    lab.commit()
    edits = (*lab.edit(".env", "A=1", "A=2"), *lab.edit("plain", "old", "new"))
    session = lab.sdk("ONE", *edits, lab.write("made", SETTING))
    move_by_bundle(lab, session)
    return session


def test_undo_leaves_masked_files_and_takes_out_the_rest(lab, imported):
    told = lab.cli("undo", imported, "--yes")
    assert told["changed"] == ["plain"]
    assert [n["paths"] for n in told["notices"] if n["kind"] == "masked"] == [[".env", "made"]]
    assert (lab.text(".env"), lab.text("made")) == (f"A=2\n{SETTING}", SETTING)


def test_no_worktree_old_version_or_rewind_by_claude_has_the_mask(lab, imported):
    lab.run("TWO", on=imported)
    for after in (0, 1):
        tree = lab.root / lab.cli("fork", imported, "--after", after, "--worktree")["cwd"]
        assert SETTING in (tree / ".env").read_text()
    assert (tree / "made").read_text() == SETTING
    lab.cli("cat", imported, ".env", "--after", 0, status=3)
    lab.cli("rewind", imported, "--before", 1, "--native", "--yes", status=1)  # only partly
    assert (lab.text(".env"), lab.text("plain")) == (f"A=2\n{SETTING}", "old\n")


def test_the_resumed_agent_cannot_write_the_mask(lab, imported):
    before = lab.tree()
    steps = (lab.write("copy", MASK), *lab.edit(".env", SECRET, MASK), bash(f"echo '{MASK}' > b"))
    lab.run("TWO", *steps, on=imported)
    assert lab.tree() == before
    assert lab.sent.count("stands for a secret") == 3
