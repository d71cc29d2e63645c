"""The parts of tool calls and their results that turnback understands."""

import re

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import astuple

from turnback.storage.text.line_diff import signed_lines
from turnback.storage.transcripts.model import FileChange
from turnback.storage.transcripts.records import decode_or, reader_of


class Target(Struct, frozen=True, gc=False):
    """What a call was aimed at: the part of its input that is indexed."""

    command: str = ""
    pattern: str = ""
    file_path: str = ""
    notebook_path: str = ""
    path: str = ""
    url: str = ""
    query: str = ""

    @property
    def file(self) -> str:
        """The file that the call names, under either of the two fields that tools use for it."""
        return self.file_path or self.notebook_path


class Replacement(Struct, frozen=True):
    """One exchange of text that an Edit or MultiEdit call asks for."""

    old_string: str = ""
    new_string: str = ""
    replace_all: bool = False


class Option(Struct, frozen=True):
    label: str = ""
    description: str = ""


class Question(Struct, frozen=True, rename="camel"):
    question: str = ""
    options: tuple[Option, ...] = ()
    multi_select: bool = False


class Todo(Struct, frozen=True):
    content: str = ""
    status: str = ""


class Arguments(Target, frozen=True):
    """The input of a call, with the fields of all the tools that turnback knows."""

    questions: tuple[Question, ...] = ()
    todos: tuple[Todo, ...] = ()
    description: str = ""
    prompt: str = ""
    subject: str = ""
    skill: str = ""
    plan: str = ""
    cron: str = ""
    id: str = ""
    task_id: str = ""
    shell_id: str = ""
    content: str | None = None
    old_string: str | None = None
    new_string: str = ""
    replace_all: bool = False
    edits: tuple[Replacement, ...] = ()

    @property
    def replacements(self) -> tuple[Replacement, ...]:
        """The exchanges of text that a call asks for: one for Edit, several for MultiEdit."""
        if self.old_string is None:
            return self.edits
        return (Replacement(self.old_string, self.new_string, self.replace_all),)


class Patch(Struct, frozen=True, rename="camel"):
    """One hunk as Claude records it: where it lies, and its lines with their signs."""

    old_start: int = 1
    new_start: int = 1
    lines: tuple[str, ...] = ()
    old_lines: int = 0
    new_lines: int = 0


class _FilePatch(Struct, frozen=True, rename="camel"):
    """The lines that Claude saw a shell command change in one file."""

    file_path: str = ""
    hunks: tuple[Patch, ...] = ()
    created: bool = False
    deleted: bool = False

    def outcome(self) -> "Outcome":
        """Describe the change as an edit tool would.

        An empty file that is created or deleted gets one empty patch, to say that its lines are
        known.
        """
        if not (self.created or self.deleted):
            return Outcome(type="update", file_path=self.file_path, structured_patch=self.hunks)
        kind = "create" if self.created else "delete"
        patches = self.hunks or (Patch(),)
        return Outcome(type=kind, file_path=self.file_path, structured_patch=patches)


class ShellDiff(Struct, frozen=True, rename="camel"):
    """What Claude saw change while a command ran. It has lines for a few files, and names more."""

    files: tuple[_FilePatch, ...] = ()
    changed_files: tuple[str, ...] = ()
    created_files: tuple[str, ...] = ()
    deleted_files: tuple[str, ...] = ()

    def outcomes(self) -> "list[Outcome]":
        """Describe each file that the command changed as if an edit tool had changed it.

        A file that Claude only named, with no lines, has no patch.
        """
        types = dict.fromkeys(self.changed_files, "update")
        types |= dict.fromkeys(self.created_files, "create")
        types |= dict.fromkeys(self.deleted_files, "delete")
        found = {path: Outcome(type=kind, file_path=path) for path, kind in types.items()}
        found |= {file.file_path: file.outcome() for file in self.files}
        return [outcome for path, outcome in found.items() if path]


class Outcome(Struct, frozen=True, rename="camel"):
    """A `toolUseResult`. Its patch drops CRs and expands tabs, so it is for display only."""

    id: str = ""
    type: str = ""  # "create" or "update", from Write; of a command's file also "delete"
    file_path: str = ""
    structured_patch: tuple[Patch, ...] = ()
    old_string: str | None = None
    new_string: str | None = None
    content: str | tuple[object, ...] | None = None
    updated_file: str | None = field(default=None, name="updated_file")
    agent_id: str = ""
    run_id: str = ""  # of a workflow
    summary: str = ""  # of a workflow, whose input is only its script
    background_task_id: str = ""
    bash_edit_diff: ShellDiff | None = None


class _Patched(Struct, rename="camel", gc=False):
    """The part of an edit's result that a scan needs to count its lines."""

    file_path: str = ""
    structured_patch: tuple[Patch, ...] = ()


_target_of, _patch_of = reader_of(Target), reader_of(_Patched)
_strict_target = msgspec.json.Decoder(Target).decode
_GIT = (
    r"(?m)(?:^|[;&|(])[ \t]*(?:\w+=\S* +){0,5}git(?: +-[cC] +\S+| +--\S+){0,5}"
    r" +(commit|checkout|switch)(?![\w-]| --dry-run)"
)
_TURNBACK_COMMIT = r"(?m)(?:^|[;&|(])[ \t]*(?:[\w./-]*/)?turnback +commit\b(?![^;&|\n]* --dry-run)"


def aimed_at(given: bytes | Raw) -> str:
    """Pick out of a call's input what it was aimed at, such as a command, a path or a pattern.

    This is the part of a call that search indexes and that its row shows.
    """
    try:  # this runs for every call that is indexed, so the forgiving way comes second
        target = _strict_target(given)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        target = _target_of(given)
    return " ".join(filter(None, astuple(target)))


def git_step(command: str) -> str:
    """Name what a shell command does in git: "commit", else "checkout" or "switch", else "".

    A scan counts a turn's commits by this, and knows when the git branch may have changed.
    """
    verbs: list[str] = re.findall(_GIT, command)
    if "commit" in verbs or re.search(_TURNBACK_COMMIT, command):
        return "commit"
    return verbs[0] if verbs else ""


def shell_edits_made(result: Raw) -> list[FileChange]:
    """Count the lines added and removed in each file that Claude saw a shell command change."""
    if b'"bashEditDiff"' not in bytes(result):  # as in most results, which then need no decoding
        return []
    diff = decode_or(result, Outcome, Outcome()).bash_edit_diff
    outcomes = diff.outcomes() if diff else []
    return [_counted(each.file_path, _lines_of(each.structured_patch)) for each in outcomes]


def _lines_of(patches: tuple[Patch, ...]) -> list[str]:
    """All the lines of some patches, with their signs."""
    return [line for patch in patches for line in patch.lines]


def _counted(file: str, signed: list[str]) -> FileChange:
    """Count the added and the removed lines among a file's diff lines."""
    signs = [line[:1] for line in signed]
    return FileChange(file, signs.count("+"), signs.count("-"))


def edit_made(given: bytes, result: Raw) -> FileChange:
    """Name the file that an edit tool changed, and count the lines that it added and removed.

    They come from the patch in the call's result or, if there is none, from its input `given`.
    """
    data = bytes(result)
    # The file's old text is most of a result, and cutting it out is quicker than parsing it.
    start, end = data.find(b'"originalFile":'), data.rfind(b'"structuredPatch":')
    outcome = _patch_of(data[:start] + data[end:] if 0 < start < end else data)
    file = outcome.file_path or _target_of(given).file
    if lines := _lines_of(outcome.structured_patch):
        return _counted(file, lines)
    arguments = decode_or(given, Arguments, Arguments())
    if arguments.content is not None:
        return FileChange(file, len(arguments.content.splitlines()), 0)
    for edit in arguments.replacements:
        lines += signed_lines(edit.old_string, edit.new_string)
    return _counted(file, lines)
