"""Drives turnback's commands, and the real CLI against the scripted model."""

import asyncio
import json
import os
import stat
import subprocess
from pathlib import Path

from click.testing import CliRunner

from turnback.engine.demo.model import tool
from turnback.storage.folders import find_folders
from turnback.tui.commands.group import turnback

ALLOW = ("--permission-mode", "acceptEdits", "--allow", "Bash")


def bash(command, **more):
    return tool("Bash", command=command, **more)


def subagent(prompt):
    return tool(
        "Agent",
        description="Help",
        prompt=prompt,
        subagent_type="general-purpose",
        run_in_background=False,
    )


def tree(root, *, skip=(".git",)):
    """Every path below a folder, with its kind, mode and bytes."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in skip]
        for path in (Path(folder, name) for name in folders + files if name not in skip):
            mode = path.lstat().st_mode
            content = (
                os.readlink(path)
                if stat.S_ISLNK(mode)
                else path.read_bytes()
                if stat.S_ISREG(mode)
                else None
            )
            found[str(path.relative_to(root))] = (oct(mode), content)
    return found


def git(folder, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(
        ["git", *author, *arguments], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


class Lab:
    def __init__(self, root, model, path):
        self.root, self.model, self.path = root, model, path
        self.project = root / "shop"
        self.project.mkdir()
        self.stderr = ""

    def move_to(self, home):
        self.home = self.root / home
        self.home.mkdir(exist_ok=True)
        kept = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(("PYTEST_", "TEXTUAL_"))
        }
        os.environ.clear()
        os.environ.update(self.model.environment(self.home, self.path), TZ="UTC", **kept)
        self.folders = find_folders()

    def put(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def text(self, name):
        return (self.project / name).read_bytes().decode()

    def tree(self):
        return tree(self.project)

    def commit(self):
        if not (self.project / ".git").exists():
            git(self.project, "init", "-q", "--initial-branch=main")
        git(self.project, "add", ".")
        git(self.project, "commit", "-q", "--allow-empty", "-m", "start")

    def set_git_identity(self):
        """For commits that turnback or an agent makes. `git` above brings its own."""
        (self.home / ".gitconfig").write_text("[user]\nname = Pat\nemail = pat@example.invalid\n")

    def configure(self, toml):
        self.folders.config.mkdir(parents=True, exist_ok=True)
        (self.folders.config / "config.toml").write_text(toml)

    def read(self, name):
        return tool("Read", file_path=str(self.project / name))

    def write(self, name, content):
        return tool("Write", file_path=str(self.project / name), content=content)

    def edit(self, name, old, new, **more):
        """Two steps, since Claude edits only what it has read."""
        path = str(self.project / name)
        return self.read(name), tool("Edit", file_path=path, old_string=old, new_string=new, **more)

    def plain(self, *arguments, status=0):
        result = CliRunner().invoke(turnback, list(map(str, arguments)), catch_exceptions=False)
        self.stderr = result.stderr
        assert result.exit_code == status, result.output
        return result.stdout

    def cli(self, *arguments, status=0):
        return json.loads(self.plain(*arguments, "--json", status=status))

    def run(self, prompt, *steps, on=None, flags=ALLOW, status=0):
        """One turn run by turnback, and so recorded with snapshots. Returns the session's id."""
        self.model.scripts[prompt] = list(steps)
        command = ("resume", on, prompt) if on else ("run", prompt, "--cwd", self.project)
        return self.cli(*command, *flags, status=status)["id"]

    def fork(self, parent, prompt, *steps, flags=()):
        self.model.scripts[prompt] = list(steps)
        return self.cli("fork", parent, prompt, *ALLOW, *flags)

    def sdk(self, prompt, *steps, wrap=lambda options: options, **given):
        """One turn run by another program, which leaves only Claude's checkpoints."""
        from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

        self.model.scripts[prompt] = list(steps)
        defaults = {
            "cwd": self.project,
            "permission_mode": "acceptEdits",
            "allowed_tools": ["Bash"],
            "enable_file_checkpointing": True,
        }

        async def converse():
            async with ClaudeSDKClient(wrap(ClaudeAgentOptions(**defaults | given))) as client:
                await client.query(prompt)
                return [message async for message in client.receive_response()][-1].session_id

        return asyncio.run(converse())

    def rows(self):
        return {row["id"]: row for row in self.cli("list")}

    def history(self, name, field):
        return [turn[field] for turn in self.cli("show", name)["history"]]

    def file(self, session):
        return next(self.folders.projects.glob(f"*/{session}.jsonl"))

    def records(self, session):
        return [json.loads(line) for line in self.file(session).read_text().splitlines()]

    @property
    def sent(self):
        """The conversation in the model's latest request."""
        return json.dumps(self.model.requests[-1]["messages"], ensure_ascii=False)
