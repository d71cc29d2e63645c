"""What a session points at outside its own folders, and needs on another machine."""

import re
from pathlib import Path

from turnback.storage.archive.package import TRANSCRIPT, Package, is_part_name
from turnback.storage.claude.outputs import FOLDER, find_output, outputs_named_in

# A session's plan is named after its slug. A subagent's has more after that.
_PLAN = re.compile(rb'"slug": ?"([\w-]{1,200})"|/plans/([\w-]{1,200})\.md')


def with_plans_and_outputs(package: Package, file: Path, claude: Path) -> Package:
    """A session's package plus its plans, and the long tool outputs of the session it forked."""
    parts = package.parts | _plans_named_in(package.parts[TRANSCRIPT], claude)
    for session, output in sorted(outputs_named_in([str(file)])):
        part = f"session/{FOLDER}/{output}"
        if part not in parts and (found := find_output(file, session, output)):
            parts[part] = found.read_bytes()
    return package._replace(parts=parts)


def _plans_named_in(transcript: bytes, claude: Path) -> dict[str, bytes]:
    """The plans of a session and of its subagents that Claude's folder has, as parts."""
    plans = {}
    for name in sorted({slug or named for slug, named in _PLAN.findall(transcript)}):
        stem = name.decode()
        for path in [claude / "plans" / f"{stem}.md", *claude.glob(f"plans/{stem}-agent-*.md")]:
            part = f"plans/{path.name}"
            if path.is_file() and not path.is_symlink() and is_part_name(part):
                plans[part] = path.read_bytes()
    return plans
