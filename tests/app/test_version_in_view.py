"""The versions screen shows what a version changed, until the person picks a line."""

import pytest

from tests.app.test_versions import open_path
from tests.support.driver import running
from tests.support.recorded import recorded


@pytest.fixture
def long_file(lab):
    lab.put("long.txt", "".join(f"row {n}.\n" for n in range(1, 301)))
    session = recorded(lab, "sed -i 100s/.*/EARLY/ long.txt")
    recorded(lab, "sed -i 250s/.*/LATE/ long.txt", on=session)


async def test_the_change_is_in_view_until_the_cursor_is_moved(long_file):
    async with running() as app:
        await open_path(app, "long", see="long.txt")
        await app.see("250 + LATE")
        await app.press("J", see="100 + EARLY")
        await app.press("j", "K", see="100   EARLY")
