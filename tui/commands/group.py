"""The `turnback` command. A subcommand's module is imported only when it is used."""

import importlib

import click

# For each section of the help, its commands and the module of each.
SECTIONS = {
    "Every day": {
        "list": "browse",
        "log": "log",
        "diff": "diff",
        "undo": "undo",
        "redo": "undo",
        "review": "review",
        "comment": "comment",
        "commit": "commit",
    },
    "Set up": {
        "hooks": "upkeep",
        "plugin": "plugin",
        "doctor": "upkeep",
        "demo": "launch",
        "completion": "upkeep",
        "uninstall": "uninstall",
    },
    "Browse and talk": {
        "search": "search",
        "tree": "browse",
        "show": "show",
        "run": "run",
        "resume": "run",
    },
    "Go further back": {
        "rewind": "rewind",
        "operations": "undo",
        "cat": "cat",
        "blame": "blame",
        "bisect": "bisect",
    },
    "Forks and attempts": {
        "fork": "fork",
        "try": "attempts",
        "compare": "compare",
        "adopt": "adopt",
        "worktree": "worktree",
    },
    "Keep and tidy": {
        "archive": "archive",
        "export": "transfer",
        "import": "transfer",
        "rename": "manage",
        "tag": "manage",
        "move": "manage",
        "delete": "manage",
        "handoff": "handoff",
        "gc": "upkeep",
    },
}
_HIDDEN = {"open": "launch", "inside": "inside", "outbox": "outbox"}
_MODULES = _HIDDEN | {n: m for names in SECTIONS.values() for n, m in names.items()}
_OTHER_WORDS = {
    "restore": "archive ID --restore",
    "find": "search",
    "help": "--help",
    "config": "doctor",
}


class _Turnback(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"turnback.tui.commands.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_id = args and args[0] not in _MODULES and set(args[0]) <= set("0123456789abcdef-+")
        opens = args[:1] in ([], ["--review"]) or (is_id and not args[0].startswith("-"))
        if opens and not ctx.resilient_parsing:
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in _MODULES and not name.startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches  # slow to import

            meant = {known: known for known in _MODULES if known not in _HIDDEN} | _OTHER_WORDS
            for guess in get_close_matches(name, meant, 1):
                ctx.fail(f"No such command {name!r}. Did you mean `turnback {meant[guess]}`?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{n:10}", c.get_short_help_str(66)) for n, c in commands if c]
                )


@click.group(
    "turnback",
    cls=_Turnback,
    subcommand_metavar="[ID | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="turnback", message="turnback %(version)s")
def turnback() -> None:
    """Undo, review and commit what Claude Code did, and resume, fork or compare its sessions.

    With no command it opens the app, and with --review its review. An ID is the start of a
    session's id; where it is left out, it means this project's latest session. Every command takes
    --json. Exit status: 0 done, 1 failed or stalled, 2 usage, 3 refused with nothing changed.
    """
