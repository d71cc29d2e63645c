"""Commands run on a branch's files, away from the workspace."""
