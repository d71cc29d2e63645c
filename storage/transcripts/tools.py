"""The parts of tool calls and their results that turnback understands."""

import re

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import astuple

from turnback.storage.text.line_diff import signed_lines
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
        return self.file_path or self.notebook_path


class Replacement(Struct, frozen=True):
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
        if self.old_string is None:
            return self.edits
        return (Replacement(self.old_string, self.new_string, self.replace_all),)


class Patch(Struct, frozen=True, rename="camel"):
    old_start: int = 1
    new_start: int = 1
    lines: tuple[str, ...] = ()
    old_lines: int = 0
    new_lines: int = 0


class _FilePatch(Struct, frozen=True, rename="camel"):
    file_path: str = ""
    hunks: tuple[Patch, ...] = ()
    created: bool = False
    deleted: bool = False


class ShellDiff(Struct, frozen=True, rename="camel"):
    """What Claude saw change while a command ran. It has lines for a few files, and names more."""

    files: tuple[_FilePatch, ...] = ()
    changed_files: tuple[str, ...] = ()
    created_files: tuple[str, ...] = ()
    deleted_files: tuple[str, ...] = ()

    def outcomes(self) -> "list[Outcome]":
        """One for each file. An empty file has an empty patch, and one that is only named none."""
        types = dict.fromkeys(self.changed_files, "update")
        types |= dict.fromkeys(self.created_files, "create")
        types |= dict.fromkeys(self.deleted_files, "delete")
        found = {path: Outcome(type=kind, file_path=path) for path, kind in types.items()}
        for file in self.files:
            kind = "create" if file.created else "delete" if file.deleted else "update"
            patches = file.hunks or (Patch(),) * (kind != "update")
            found[file.file_path] = Outcome("", kind, file.file_path, patches)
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
    """The searchable words in a call's input."""
    try:  # this runs for every call that is indexed, so the forgiving way comes second
        target = _strict_target(given)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        target = _target_of(given)
    return " ".join(filter(None, astuple(target)))


def git_step(command: str) -> str:
    """The git verb by which a shell command commits or, failing that, may change branch."""
    verbs = re.findall(_GIT, command)
    commits = "commit" in verbs or re.search(_TURNBACK_COMMIT, command)
    return "commit" if commits else "".join(verbs[:1])


def shell_edits_made(result: Raw) -> list[tuple[str, int, int]]:
    """Each file that Claude saw a command change, and the lines added and removed."""
    diff = (
        b'"bashEditDiff"' in bytes(result) and decode_or(result, Outcome, Outcome()).bash_edit_diff
    )
    return [
        (outcome.file_path, *_counts([x for p in outcome.structured_patch for x in p.lines]))
        for outcome in (diff.outcomes() if diff else ())
    ]


def _counts(lines: list[str]) -> tuple[int, int]:
    signs = [line[:1] for line in lines]
    return signs.count("+"), signs.count("-")


def edit_made(given: bytes, result: Raw) -> tuple[str, int, int]:
    """The file that an edit tool changed, and the lines it added and removed."""
    data = bytes(result)
    # The file's old text is most of a result, and cutting it out is quicker than parsing it.
    start, end = data.find(b'"originalFile":'), data.rfind(b'"structuredPatch":')
    outcome = _patch_of(data[:start] + data[end:] if 0 < start < end else data)
    file = outcome.file_path or _target_of(given).file
    lines = [line for patch in outcome.structured_patch or () for line in patch.lines]
    if not lines:
        arguments = decode_or(given, Arguments, Arguments())
        if arguments.content is not None:
            return file, len(arguments.content.splitlines()), 0
        edits = arguments.replacements
        lines = [line for edit in edits for line in signed_lines(edit.old_string, edit.new_string)]
    return file, *_counts(lines)
