"""Naming, archiving, handing off and moving sessions."""

import os

from tests.support.driver import running


async def test_an_expiring_session_is_archived_and_put_back(shop):
    os.utime(shop.path, (0, 0))
    async with running(start_at=shop.id) as app:
        await app.see("†0d")
        await app.more("Archive all", see="Archived 1 session")
        await app.see("□")
        shop.path.unlink()
        await app.see("▣")
        await app.more("Put this archived", see="Claude has “First prompt” again")
    assert shop.path.exists()


async def test_a_renamed_and_deleted_session_comes_back_from_its_bundle(shop):
    async with running(start_at=shop.id) as app:
        await app.more("Rename", see="Name this session")
        await app.send("Better", see="● Better")
        await app.more("Export", see="A bundle")
        await app.press("5", see="Write it to")
        await app.send("one.zip", see="Masked 0 values")
        await app.more("Delete", see="holds a copy")
        await app.press("2", see="Deleted.")
        assert not shop.path.exists()
        await app.more("Import", see="The bundle's path")
        await app.send("one.zip", see="Where its project is")
        await app.press("enter", see="● Better")


async def test_a_saved_handoff_starts_a_fresh_session(edited):
    async with running() as app:
        await app.more("Hand off", see="Open tasks")
        await app.press("1", see="Saved in")
        await app.more("Hand off", see="fresh session")
        await app.press("1", see="Came back")
        await app.see("❯ Handoff from")


async def test_a_session_is_pushed_to_a_store_and_pulled_back(lab, edited, monkeypatch):
    (lab.root / "shelf.py").write_text(
        "from turnback.engine.api import ArchiveStore\n"
        f"def store(): return ArchiveStore({str(lab.root / 'shelf.sqlite')!r})\n"
    )
    monkeypatch.syspath_prepend(lab.root)
    async with running() as app:
        await app.more("Push", see="module:factory")
        await app.send("shelf:store", see="To pull it")
        await app.press("enter")
        edited.path.unlink()
        await app.see("No Claude Code sessions")
        await app.more("Pull", see="module:factory")
        await app.send("shelf:store", see="whole id")
        await app.send(edited.id, see="The key")
        await app.send(edited.path.parent.name, see="Where")
        await app.press("enter", see="reply two")


async def test_delete_can_leave_a_session_to_the_archive(edited):
    file = edited.path
    before = file.read_bytes()
    async with running() as app:
        await app.press("m", "d", see="keep it in the archive")
        await app.press("j", "j", "enter", see="m then b puts it back")
        assert not file.exists()
        await app.more("Put this", see="again")
        assert file.read_bytes() == before
