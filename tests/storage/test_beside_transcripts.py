"""What lies in tool results, in files beside a transcript, and in records too odd to copy."""

import shutil

from turnback.storage.transcripts import lines


def _long_output(session, path):
    preview = f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\nPreview"
    session.tool("Bash", preview, command="make")


def _saved(session, name, text):
    path = session.path.with_suffix("") / "tool-results" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_search_finds_all_that_a_person_typed_and_no_tool_output(world, lab):
    session = world.session()
    session.user("One")
    session.result(session.call("Bash", command="a"), "Rejected. The user said:\nbadger", True)
    session.result(session.call("Bash", command="b"), "stoat not found", True)
    asked = session.call("AskUserQuestion")
    session.result(asked, toolUseResult={"answers": {"Which?": "otter"}})
    session.result(session.call("AskUserQuestion"), 'User has answered your questions: "A"="vole"')
    session.note("queue-operation", operation="enqueue", content="heron")
    session.note("queue-operation", operation="remove").reply("Done.")
    session.save()

    words = ("badger", "otter", "vole", "heron", "stoat", "rejected")
    assert [len(lab.cli("search", word)) for word in words] == [1, 1, 1, 1, 0, 0]


def test_long_output_is_read_but_never_from_outside_claudes_folder(world, lab):
    session, outside = world.session(), lab.put("other/tool-results/a.txt", "private")
    session.user("One")
    _saved(session, "whole.txt", "walrus").with_name("link.txt").symlink_to(outside)
    _long_output(session, f"/moved/since/{session.id}/tool-results/whole.txt")
    _long_output(session, session.path.with_suffix("") / "tool-results" / "link.txt")
    _long_output(session, outside)
    session.save()

    exported = lab.plain("export", session.id)
    assert "walrus" in exported
    assert "private" not in exported


def test_a_bundle_holds_plans_and_the_outputs_that_a_fork_inherited(world, lab):
    session, plans = world.session(), lab.folders.claude / "plans"
    plans.mkdir(parents=True)
    (plans / "calm-fox.md").write_text("# Ours"), (plans / "other.md").write_text("# Theirs")
    session.user("One", slug="calm-fox")
    _long_output(session, _saved(session, "whole.txt", "walrus"))
    fork = session.save().offline_fork().save()
    lab.cli("export", fork.id, "--format", "bundle", "--output", lab.root / "fork.zip")

    lab.move_to("elsewhere")
    lab.cli("import", lab.root / "fork.zip")

    assert {p.name: p.read_text() for p in lab.folders.claude.glob("plans/*")} == {
        "calm-fox.md": "# Ours"
    }
    assert "walrus" in lab.plain("export", fork.id)


def test_a_session_in_two_folders_is_one_row_until_the_files_part(world, lab):
    session = world.session().turn("One").save()
    twin = shutil.copytree(session.path.parent, session.path.parent.with_name("-other"))
    assert list(lab.rows()) == [session.id]

    start, tip = list(session.records), session.tip
    (twin / session.path.name).write_bytes(session.turn("Two").data())
    assert [row["turns"] for row in lab.cli("list")] == [2]

    session.records, session.tip = start, tip
    session.turn("Other").save()
    assert len(lab.rows()) == 2


def test_a_34_mb_record_is_read_forked_archived_and_bundled(world, lab):
    session, pdf = world.session(), world.random.randbytes(2**19).hex() * 34
    session.user("One")
    session.result(session.call("Read", file_path="a.pdf"), toolUseResult={"base64": pdf})
    session.reply("Read it.")
    session.save()

    fork = lab.cli("fork", session.id)
    assert fork["notices"] == []
    assert pdf in lab.file(fork["id"]).read_text()
    lab.cli("archive", session.id)
    session.path.unlink()
    lab.cli("export", session.id, "--format", "bundle", "--output", lab.root / "big.zip")
    lab.move_to("elsewhere")
    lab.cli("import", lab.root / "big.zip")
    assert lab.file(session.id).read_bytes() == session.data()


def test_a_fork_names_a_damaged_record_and_refuses_to_lose_a_long_one(world, lab, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 2**18)
    session = world.session().turn("One")
    head = session.data()
    session.user("Two")
    session.tool("Read", "x" * 2**19, file_path="big")
    session.save(head + b'{"type":"user","mess\n' + session.data()[len(head) :])

    (notice,) = lab.cli("fork", session.id, "--after", 1)["notices"]
    assert "a damaged record in turn 1" in notice["text"]
    lab.plain("fork", session.id, status=3)
    assert "Turn 2 holds a record longer than" in lab.stderr


def test_a_late_result_that_would_cut_a_resume_short_is_a_gap(world, lab):
    session = world.session()
    session.user("One")
    call = session.call("Bash", command="sleep 1")
    session.result(call)
    session.turn("Two").result(call, "late")
    session.save()

    lab.run("Three", on=session.id)
    assert "Fork the session to close the gap" in lab.stderr


def test_a_deep_search_reads_to_the_end_of_a_long_output(world, lab):
    session = world.session()
    session.user("One")
    _long_output(session, _saved(session, "whole.txt", "a line\n" * 30_000 + "walrus\n"))
    session.save()
    assert [hit["id"] for hit in lab.cli("search", "walrus", "--deep")] == [session.id]
