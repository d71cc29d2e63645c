"""The clipboard, the editor and the person's own claude."""

import json
import os

from tests.support.driver import program, running


async def test_copying(lab, shop):
    async with running(start_at=shop.id) as app:
        for key, copied in (
            ("5", "print('code')\n"),
            ("4", f"cd -- {lab.project} && claude --resume {shop.id}"),
        ):
            await app.press("m", "y", see="Code block 1")
            await app.press(key)
            await app.settle()
            assert app.app.clipboard == copied
        await app.see("If nothing pastes")
        program(lab, "wl-copy", f"cat > {lab.root}/copied")
        os.environ["WAYLAND_DISPLAY"] = "none"
        await app.press("m", "y", see="The id")
        await app.press("3", see="Copied.")
        assert (lab.root / "copied").read_text() == shop.id


async def test_the_terminal_goes_to_claude_and_to_the_editor_and_comes_back(lab, world, shop):
    size = len(shop.data())
    shop.user("Typed in claude")
    shop.tool("Write", file_path=str(lab.put("-a b", "")), content="x")
    (lab.root / "appended").write_bytes(shop.data()[size:])
    program(
        lab, "claude", f'echo "$PWD $*" > {lab.root}/called; cat {lab.root}/appended >> {shop.path}'
    )
    program(lab, "edit", 'printf edited >> "$2"')
    os.environ["EDITOR"] = "edit --wait"
    os.chdir(lab.root)
    async with running(start_at=shop.id) as app:
        await app.press("R", see="❯ Typed in claude")
        assert (lab.root / "called").read_text() == f"{lab.project} --resume {shop.id}\n"
        await app.settle()
        await app.press("o")
        await app.settle()
        assert lab.text("-a b") == "edited"
        await app.press("n", *"un", "ctrl+g", see="unedited")


async def test_claude_gets_the_guard_for_a_worktree_fork(lab, shop):
    program(lab, "claude", f'printf %s "$4" > {lab.root}/settings; pwd > {lab.root}/cwd')
    async with running(start_at=shop.id) as app:
        await app.press("f", "w", "enter", see="only partly known")
        await app.press("1", see="⎇")
        await app.settle()
        await app.press("R")
        await app.settle()
        assert (lab.root / "cwd").read_text().strip() == app.branch.cwd != str(lab.project)
        assert "turnback.engine.guard" in str(
            json.loads((lab.root / "settings").read_text())["hooks"]["PreToolUse"]
        )
        await app.more("Remove this fork's worktree", see="Remove this worktree?")
        await app.press("1", see="Removed the worktree")
        await app.more("Remove this fork's worktree", see="Restored")
