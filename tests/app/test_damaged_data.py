from tests.support.driver import Driver
from turnback.engine.recording.first_run import note_welcomed
from turnback.engine.sessions.catalog import Catalog
from turnback.tui.app import Turnback


async def test_damaged_moves_are_named_and_not_shown_as_no_sessions(lab, world):
    world.session().turn("One").save()
    note_welcomed(lab.folders)
    (lab.folders.data / "moves.json").write_text("{")
    async with Turnback(Catalog()).run_test(size=(160, 30)) as pilot:
        app = Driver(pilot)
        await app.see("moves.json is damaged")
        await app.settle()
        assert "No Claude Code sessions" not in app.screen
