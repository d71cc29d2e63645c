"""What a conversation started and has not ended."""

from collections.abc import Iterable

from turnback.storage.transcripts.entries import Entry, Marker, ToolCall


class Unfinished:
    """The scheduled prompts, background commands and to-dos still open, which a handoff names."""

    def __init__(self) -> None:
        self.loops: dict[str, str] = {}  # scheduled prompts, by id
        self.background: dict[str, str] = {}  # commands, by task id
        self.todos: list[str] = []

    def follow(self, entries: Iterable[Entry]) -> None:
        """Update what is open from the next entries of the conversation.

        A successful call may start or end something, and a task's notice ends its command.
        """
        for entry in entries:
            if isinstance(entry, Marker):
                self.background.pop(entry.task, None)
            elif isinstance(entry, ToolCall) and entry.state == "done":
                self._follow_call(entry)

    def _follow_call(self, call: ToolCall) -> None:
        """Note the scheduled prompt, to-dos or background command that a call starts or ends."""
        given = call.arguments
        if call.name == "CronCreate":
            self.loops[call.outcome.id or call.id] = f"{given.cron}: {given.prompt}"
        elif call.name == "CronDelete":
            self.loops.pop(given.id, None)
        elif call.name == "TodoWrite":
            self.todos = [
                f"{todo.content} ({todo.status})"
                for todo in given.todos
                if todo.status != "completed"
            ]
        elif call.name in ("TaskStop", "KillShell", "KillBash"):
            self.background.pop(given.task_id or given.shell_id, None)
        elif call.outcome.background_task_id:
            self.background[call.outcome.background_task_id] = given.command
