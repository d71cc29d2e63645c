"""One kind of copy of a project, for worktrees, attempts, checks and bisect."""
