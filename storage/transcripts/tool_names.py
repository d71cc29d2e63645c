"""Which of Claude's tools can write. Hooks import this, so it stays light."""

EDITING = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
SPAWNING = frozenset({"Agent", "Task"})
DELEGATING = SPAWNING | {"SendMessage"}  # a subagent's calls do the writing
WORKFLOW = "Workflow"  # runs any number of subagents, in the background
WITH_AGENTS = DELEGATING | {WORKFLOW}
RELOCATING = frozenset({"EnterWorktree", "ExitWorktree"})  # the session changes its directory
# fmt: off
READING = frozenset({
    "AskUserQuestion", "BashOutput", "CronCreate", "CronDelete", "CronList", "EnterPlanMode",
    "ExitPlanMode", "Glob", "Grep", "KillBash", "KillShell", "LS", "LSP", "ListAgents",
    "ListMcpResourcesTool", "NotebookRead", "Read", "ReadMcpResourceTool", "ReportFindings",
    "ScheduleWakeup", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop",
    "TaskUpdate", "TodoRead", "TodoWrite", "ToolSearch", "WebFetch", "WebSearch", "exit_plan_mode",
})
# fmt: on
PATH_FIELDS = ("file_path", "notebook_path", "path")
