"""The screen of one file's versions."""

import pytest

from tests.support.driver import program, running
from tests.support.recorded import recorded


@pytest.fixture
def session(lab):
    """Three versions of `tax.py`, and a file that came and went."""
    lab.put("tax.py", "RATE = 1\nOLD = True\n")
    name = recorded(lab, "sed -i s/1/2/ tax.py; mkdir n; echo note > n/gone.md", prompt="Raise it")
    recorded(lab, "echo 'CAP = 9' >> tax.py; rm -r n", on=name, prompt="Add a cap")
    return name


async def open_path(app, typed, see):
    await app.do("blame_any", see="Versions of which file")
    await app.press(*typed, see=see)
    await app.press("enter", see="J older")


async def test_enter_on_a_line_goes_to_the_turn_that_wrote_it(session):
    async with running((80, 24)) as app:
        await app.press("J", see="D n/gone.md")
        await app.press("d", "G", "b", see="tax.py · as it is now")
        await app.see("Turn 1 of “Raise it”")
        await app.press("j", see="No recorded turn is known")
        await app.press("enter", "k", "enter", see="Turn 1 of 2")


async def test_stepping_shows_each_version_and_what_it_changed(session):
    async with running() as app:
        await open_path(app, "tax", see="tax.py")
        await app.see("CAP = 9", "3 of 3")
        await app.press("J", see="after turn 1")
        await app.until(lambda: "CAP = 9" not in app.screen)
        await app.press("d", see="- RATE = 1")
        await app.see("+ RATE = 2")


async def test_a_deleted_file_is_restored_and_redo_reverses_that(lab, session):
    async with running() as app:
        await open_path(app, "gone", see="n/gone.md  deleted")
        await app.press("w", see="+ note")
        await app.press("enter", see="U takes this back")
        assert lab.text("n/gone.md") == "note\n"
        await app.settle()
        await app.press("U", see="deleted n/gone.md")
    assert not (lab.project / "n").exists()


async def test_a_restore_keeps_authors_and_the_agent_is_told(lab, session):
    async with running() as app:
        await open_path(app, "tax", see="tax.py")
        lab.put("tax.py", "mine\n")
        await app.press("J", "w", see="- mine")
        await app.press("escape", see="after turn 1")
        await app.press("w", see="- mine")
        await app.press("enter", see="Rewound tax.py to turn 1")
        await app.settle()
        await open_path(app, "tax", see="tax.py")
        await app.see("↺ Rewind tax.py to turn 1", "Turn 1 of “Raise it”")
        await app.press("escape", see="r resume")
        await app.settle()
        await app.press("r", *"Go on", "enter")
        await app.until(lambda: lab.model.requests)
        await app.settle()
        assert "replaced these files" in lab.sent
    assert lab.text("tax.py") == "RATE = 2\nOLD = True\n"


async def test_an_old_version_opens_as_a_read_only_copy_and_the_newest_as_itself(
    lab, session, monkeypatch
):
    seen = lab.root / "seen"
    program(lab, "edit", f'{{ echo "$1"; ls -l "$1" | cut -c1-10; cat "$1"; }} >> {seen}')
    monkeypatch.setenv("EDITOR", "edit")
    async with running() as app:
        await open_path(app, "tax", see="tax.py")
        first = app.app.screen
        await app.press("J", "J", "o")
        await app.until(lambda: app.app.screen is not first and "1 of 3" in app.screen)
        await app.press("K", "K", "o")
        await app.until(lambda: "CAP" in seen.read_text())
    copy, mode, *text, real = seen.read_text().splitlines()[:5]
    assert (mode, text) == ("-r--------", ["RATE = 1", "OLD = True"])
    assert copy.endswith("/tax.py")
    assert not (lab.root / copy).exists()
    assert real == str(lab.project / "tax.py")


async def test_a_path_that_never_existed_is_refused(session):
    async with running() as app:
        await app.press("b", see="Versions of which file")
        await app.send("nope", see="There is no file nope")
