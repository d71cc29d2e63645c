"""`make screenshots`: plays the demo, and saves a picture at each stop."""

import asyncio
import re
from pathlib import Path

from tests.support.driver import running
from turnback.engine.demo.build import demo_world, record_sessions

HERE = Path(__file__).parent


async def play() -> None:
    await record_sessions(print)
    async with running((140, 28), demo=True) as app:

        async def save(name: str) -> None:
            await app.pilot.pause(0.5)
            picture = app.app.export_screenshot(title="turnback")
            # Without the web fonts, looking at a picture makes no request.
            picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
            picture = picture.replace("Fira Code,", "Fira Code, Menlo, DejaVu Sans Mono,")
            # Some viewers otherwise drop the space that starts a run of text.
            picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
            (HERE / f"{name}.svg").write_text(picture)

        await app.press("equals_sign", "r", see="✗ fail")
        await app.until(lambda: app.screen.count("✗ fail") == 2)  # the fork point's is the last
        await app.press("j", see="round(amount")
        await save("ranking")
        await app.press("escape", see="Sessions")
        await app.settle()
        await app.press("A", see="kept")
        await app.press("G", "J", "J", see="○ Find the pricing bug · 3")
        await app.press("space", see="1 of")
        await app.press(*"jjj", "c", see="Comment on")
        await app.press(*"Use a named logger", "enter", see="✎ Use a named")
        await save("review")
        await app.press("escape", see="Sessions")
        await app.settle()
        await app.press("d", see="A docs/sample.txt")
        await app.press("j", see="hunk 1 of 3")
        await app.press("enter", "x", see="hunk 1 of 3 undone")
        await app.settle()
        app.app.clear_notifications()
        await save("changes")
        await app.press("U")
        await app.until(lambda: "undone" not in app.screen)
        await app.press("escape", "escape")
        await app.press("j", see="❯ Add a test")
        await app.press("K", see="❯ Try the quick patch")
        await save("browse")
        await app.press("equals_sign", "m", "j", "equals_sign", "c", see="shared turn")
        await app.press("3", see="def subtotal")
        await save("compare")
        await app.press("escape", "k", "equals_sign", "m", "k", see="❯ Show the code")
        await app.press("w", see="- now")
        await save("rewind")
        await app.press("escape", "/", *"test", see="hits")
        await save("search")
        await app.press("escape", "r", *"Round prices to cents", "enter", see="Allow once")
        await save("permission")
        await app.press("escape")
        await app.settle()
        await app.press("escape", "?", see="Here")
        await save("menu")
        await app.press("escape", see="Sessions")
        with open("README.md", "a") as readme:
            readme.write("\nPrices are in euros.\n")
        await app.press("g", see="Your edits")
        await app.press("tab")
        while not (app.browser.panes.selection.entry.kind == "turn" and "❯ Add log" in app.screen):
            await app.press("k")
            await app.settle()
        await save("timeline")


with demo_world():
    asyncio.run(play())
