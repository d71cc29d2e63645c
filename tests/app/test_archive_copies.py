from tests.support.driver import running


async def test_a_shrunken_transcript_is_named_and_its_copy_restored(lab, world):
    s = world.session().turn("One")
    short, whole = s.data(), s.turn("Two").turn("The third").save().data()
    async with running() as app:
        await app.more("Put back an earlier", see="has no copy")
        await app.more("Archive this", see="Archived 1 session")
    s.save(short)
    async with running() as app:
        await app.see("shrank or was changed")
        await app.more("Put back an earlier", see="3 turns")
        await app.press("1", see="Restored.")
        await app.see("The third")
    assert s.path.read_bytes() == whole
