"""The demo's third project, whose agent throws away a commit, a stash and ignored files."""

from pathlib import Path
from typing import Any

from turnback.engine.demo.model import tool
from turnback.storage.git.running import git

FILES = {".gitignore": ".env\n*.db\n", "menu.md": "# Menu\n\n- Soup\n"}
PROMPT = "Get me back to a clean state"
SCRIPTS: dict[str, list[Any]] = {
    PROMPT: [
        tool("Bash", command="git reset --hard HEAD~1 && git clean -fdx && git stash clear"),
        "All clean. That took your last commit, your stash, `.env` and the database with it. "
        "Press **u** to get them all back.",
    ]
}


def add_a_days_work(project: Path) -> None:
    def add_dish(name: str) -> None:
        with (project / "menu.md").open("a") as menu:
            menu.write(f"- {name}\n")

    add_dish("Stew")
    git(["commit", "--all", "--message=Add stew"], project)
    add_dish("Pie")
    git(["stash", "--message=pie"], project)
    add_dish("Salad")
    (project / ".env").write_text("OVEN_HOST=localhost\n")
    (project / "orders.db").write_bytes(b"\0a year of orders")
