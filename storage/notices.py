"""Everything that a plan or a tree has to tell the person, worded in one place."""

from collections.abc import Iterable
from enum import Enum
from typing import Literal, NamedTuple, get_args

from turnback.storage.strings import some

# "uncovered" makes an operation partial, and "doubt" has its plan shown before it is applied.
Weight = Literal["doubt", "uncovered", "gap", "note"]


class Kind(Enum):
    """The kinds of notice, each with a weight and a sentence to fill in.

    A member's name, in lower case, is the `kind` in the commands' JSON.
    """

    # What is known of a turn.
    NO_RECORD = "uncovered", "The turn has no snapshot and no checkpoint."
    UNKNOWN_CHECKPOINT = (
        "uncovered",
        "The turn's checkpoint is in a form that turnback does not know ({why}).",
    )
    SNAPSHOTS_FAILED = "uncovered", "The turn's snapshots failed ({why})."
    PRUNED = "note", "The turn's snapshots were pruned, {why} (see [snapshots] in the config)."
    BACKUP_DELETED = "uncovered", "Claude has deleted its backup of {paths}."
    NO_BACKUP = "uncovered", "Claude made no backup of {paths}."
    MASKED = (
        "uncovered",
        "The contents of {paths} are not known, since a secret was masked in the record.",
    )
    BEYOND_CHECKPOINTS = "uncovered", "Checkpoints do not cover what was changed by {calls}."
    PARTLY_TOLD = (
        "uncovered",
        "{calls} may have changed more. Claude does not note ignored files, modes or folders.",
    )
    SHELL_EDIT_STAYS = (
        "uncovered",
        "What a command did to {paths} stays: its record is not exact, or no longer fits the file.",
    )
    SHELL_EDIT_UNSURE = (
        "doubt",
        "Only the transcript says that a command changed {paths}. That includes anything you saved "
        "while it ran.",
    )
    LOST = "uncovered", "Deleted or replaced, and no snapshot has a copy: {paths}."
    DEPENDENCIES_GONE = (
        "uncovered",
        "The turn deleted {paths}, which snapshots leave out. To get that back, {how}.",
    )
    IGNORED = "uncovered", "Changed, but not recorded, since git ignores it: {paths}."
    TOO_LARGE = "uncovered", "Changed, but not recorded, since it is over the size limit: {paths}."
    NEVER_STORED = (
        "uncovered",
        "Changed, but not recorded, since `never` in the config lists it: {paths}.",
    )
    LOG_GREW = "note", "What was added to the end of {paths} stays."
    SPECIAL = "uncovered", "Left alone, since it is not an ordinary file: {paths}."
    NEW_WORKTREE = (
        "uncovered",
        "Left alone, since it is a git worktree that the turn made: {paths}.",
    )
    BUSY = "uncovered", "Left alone, since it kept changing while it was read: {paths}."
    UNREADABLE = "uncovered", "Left alone, since it could not be read: {paths}."
    REPOSITORY_GONE = (
        "uncovered",
        "The turn removed or moved a repository, whose history undo does not bring back: {paths}.",
    )
    REPOSITORY_STAYS = "uncovered", "A repository that the turn made or moved here stays: {paths}."
    RAN_ELSEWHERE = "uncovered", "Commands ran in {paths}, which the snapshots do not hold."
    CALL_NOT_CLOSED = (
        "uncovered",
        "The end of a call ({calls}) was not recorded, so its changes cannot be told from yours.",
    )
    BACKGROUND_COMMAND = (
        "uncovered",
        "A command went on in the background; its later changes cannot be told from yours.",
    )
    LOOKS_NEW = (
        "doubt",
        "{paths} looks new, but a command before it may have moved an older one away.",
    )
    VANISHED = (
        "doubt",
        "{paths} disappeared with no record, and may have been renamed to a new file.",
    )

    # Other agents, and git.
    AGENT_RUNNING = "doubt", "An agent is running in this workspace now{title}."
    OTHER_SESSION = "doubt", "“{title}” was writing to this workspace during turn {turn}."
    OTHER_SESSION_SINCE = (
        "doubt",
        "“{other}” has changed files since you selected “{ours}”, whose turn this undoes.",
    )
    COMMITTED_SINCE = (
        "doubt",
        "Turn {turn}'s lines have been committed since: {paths}. The commit stays.",
    )
    GIT_UNDER_WAY = (
        "doubt",
        "A git {operation} is under way. It is best to finish or abort it first.",
    )
    UNSURE = (
        "doubt",
        "{paths} changed while {call} {ran}. That may be someone else's save.",
    )
    HEAD_MOVED = (
        "doubt",
        "Turn {turn} moved git's HEAD ({how}), and what that brought is not known.",
    )
    OTHER_GIT_BRANCH = "doubt", "{what} on the git branch {then}, but you are now on {now}."
    PROJECT_GONE = (
        "doubt",
        "The folder {paths} is gone, and will be created again. If you moved it, use `turnback "
        "move`.",
    )
    GIT_STAYS = "note", "git is left as it is, since {why}. Not done: {rows}."
    GIT_LOST = "uncovered", "git no longer has the data needed to {rows}."
    GIT_UNSURE = "doubt", "git changed while `{command}` ran, so that may be your own doing."
    GIT_PASSED = "note", "Turn {turn} changed only git. With --git, undo would {rows}."
    MERGE_GIVEN_UP = (
        "uncovered",
        "The turn aborted a git {operation}, which you have to begin again.",
    )
    STILL_STAGED = "note", "Changes to {paths} are still staged. See `git diff --cached`."
    COMMITS_STAY_BEHIND = (
        "note",
        "The fork's files come as uncommitted changes, without its {commits}. The project gets "
        "those on a git branch when the worktree is removed.",
    )
    BROUGHT_BY_GIT = "note", "Brought in by git, so kept: {paths}."
    REMOVED_BY_GIT = "note", "Removed by git, so not brought back: {paths}."
    STASH_STAYS = (
        "note",
        "The stash “{name}” stays, since some of its changes are not back in the files.",
    )
    MAY_BE_A_PROGRAMS = (
        "note",
        "Ignored by git and changed during a slow command, so kept: {paths}.",
    )
    COMMIT_STAYS = "note", "The commit {commit} that turn {turn} made stays."

    # Paths that a plan may not write.
    NEVER_WRITTEN = "uncovered", "{paths} was left alone: turnback never writes there."
    TARGET_UNKNOWN = "uncovered", "{paths} was left alone: what it should hold is not known."
    NOT_SAVED = "uncovered", "{paths} was left alone: it could not be saved first ({why})."
    NOT_ORDINARY_NOW = "uncovered", "{paths} was left alone: it is not an ordinary file now."
    LINK_NOT_COVERED = "uncovered", "{paths} was left alone: checkpoints do not cover links."
    DATABASE_IN_USE = (
        "uncovered",
        "The database {paths} was left alone: {user} has it open. Stop that program, and try "
        "again.",
    )
    DATABASE_BACK = "note", "Restart any program that had the database {paths} open."
    NO_FOLDER_ABOVE = "uncovered", "{paths} was left alone: {obstacle} is a link or a file now."
    NAME_TAKEN = (
        "uncovered",
        "Left alone, since this disk cannot tell its name from {other}: {paths}.",
    )
    SPELLING_STAYS = (
        "uncovered",
        "On this disk {paths} and {other} are one folder, which keeps the name {other}.",
    )
    NO_PERMISSION = "uncovered", "Left alone, since you may not write in {folder}: {paths}."
    READ_ONLY_FOLDER = (
        "doubt",
        "The folder {paths} is read-only, and will be made writable for a moment.",
    )
    FOLDER_IN_THE_WAY = "uncovered", "The folder {paths} stays, since it is not empty."
    MOVE_STAYS = (
        "uncovered",
        "{paths} stays, since its move from {source} cannot be undone in part.",
    )
    FOLDER_STAYS = "note", "The folder {paths} stays, since it is not empty."
    OUTSIDE_WORKSPACE = "doubt", "{paths} is outside the workspace."

    # How conflicts were settled.
    KEPT = "uncovered", "{paths} was left as it is: {why}."
    OVERWRITTEN = "note", "Later edits to {paths} are overwritten."
    BOTH_SIDES = "note", "{paths} gets both sides' lines, so look it over."
    LINES_GIVE_WAY = "note", "{paths} loses {lines}. Its other edits stay."
    REWRITE_STAYS = "note", "{paths} keeps what was written over the same lines, so look it over."

    # Undo, redo and rewind.
    IDLE_TURNS = "note", "{turns} changed no file."
    TURN_IS_GONE = "note", "What turn {turn} changed is no longer in the files."
    TURN_STAYS = "doubt", "Turn {turn} cannot be undone, so this undoes an earlier turn. {why}"
    NOTHING_LEFT = (
        "note",
        "Those changes are no longer in the files, or no turn made them. There is nothing to undo.",
    )
    ADOPT_COMMITTED = "doubt", "What was adopted has been committed since: {paths}."
    UNKNOWN_AUTHOR = "note", "Changed outside the agent's tool calls, so kept: {paths}."
    DELETED_BY_OTHERS = "note", "Deleted outside the agent's calls, so not brought back: {paths}."
    KEPT_FOR_SESSION = "note", "Changed by another session ({who}), so kept: {paths}."
    KEPT_FOR_OPERATION = "note", "Changed by turnback ({who}), so kept: {paths}."
    ADOPT_SINCE = (
        "doubt",
        "A later adopt ({title}) changed which of these turns are in the files. Take that back "
        "first, or the files will be a mix of both.",
    )
    TURN_SINCE = (
        "doubt",
        "A turn has run since, in “{title}”, and may count on the files as they are now.",
    )
    CLAUDE_OVERWRITES = (
        "doubt",
        "Claude's own rewind overwrites later edits instead of merging them.",
    )
    BEYOND_CLAUDE = "uncovered", "Claude's rewind does not cover {paths}."
    CLAUDE_MISSED = "uncovered", "Claude's rewind did not restore {paths}."

    # Review.
    YOUR_LINES = "doubt", "That removes lines of {paths} that may be your own."
    OWN_LINES_GO_IN = (
        "note",
        (
            "The commit also has lines that seem to be your own, in {paths}. To leave them out, "
            "select them in the review and do not keep them."
        ),
    )
    KEY_IN_LINE = "doubt", "{paths}:{line} seems to hold {what}: {shown}"
    MIXED_LINES_STAY = (
        "note",
        "Left uncommitted, since they are mixed with others' lines: parts of {paths}.",
    )
    UNRECORDED_LINES_STAY = (
        "note",
        "Left uncommitted, since no record says who wrote them: lines of {paths}. Commands are "
        "recorded only after `turnback hooks install`.",
    )
    CONTESTED_LINES_STAY = (
        "note",
        "Left uncommitted, since they may be another session's: lines of {paths}. "
        "A person can settle that in the review.",
    )
    SHARED_COMMIT = (
        "note",
        "Several {whose} share this commit: they changed the same lines of {paths}.",
    )
    JOINS_THE_NEXT = "note", "“{subject}” fails the check by itself, so it joins the next commit."

    # Adopt.
    NOT_ADOPTED = (
        "uncovered",
        "Not adopted, since it is ignored by git or over the size limit: {paths}.",
    )
    NEIGHBOUR_CHANGED = (
        "uncovered",
        "The fork changed its copy of a folder beside the project, which adopt and checks leave "
        "out: {paths}.",
    )
    DEPENDENCIES_STAY = "note", "If the fork installed anything in {paths}, install it here too."
    OTHERS_STAY = (
        "note",
        "What other forks did in the project stays, unless you undo it: {prompts}.",
    )
    RIVAL_STAYS = "note", "“{title}” is adopted already, and stays."
    RIVAL_REPLACED = "note", "“{title}” was adopted before, and is undone."
    RIVAL_CLASHES = (
        "doubt",
        "An adopted fork changed the same lines of {paths}, so this one takes its place.",
    )
    LOST_BY_DISCARDING = "doubt", "No snapshot holds these in the worktrees to discard: {paths}."
    DISCARDED = "note", "Discarded “{title}”. `turnback worktree restore {id}` brings it back."
    NOT_DISCARDED = "note", "“{title}” was not discarded. {why}"
    UNADOPTED = "note", "With this, the fork is no longer adopted."
    WROTE_OVER = (
        "note",
        "This session changed {paths} after another fork had. A passage that both changed stays "
        "as this one left it.",
    )

    # A moment's files.
    NO_SNAPSHOT = "gap", "There is no snapshot of {when}, so the files are taken as they are now."
    PIECED_TOGETHER = (
        "gap",
        "There is no snapshot of {when}, so the files are taken as they are now, except {paths}, "
        "taken from the turns' own records.",
    )
    WORKTREE_GONE = "gap", "{why} Only what its turns recorded is known."
    UNDONE_AT_END = (
        "note",
        "{turns} undone, but still included here, since the session has not run again.",
    )

    # Diffs.
    NOT_RECORDED = "gap", "Changed too, but the contents were not recorded: {paths}."
    ONLY_TOLD = "gap", "Known only from the transcript, so not exact: {paths}."
    MAY_BE_MISSING = "gap", "Shell changes may be missing: no snapshots of {turns}."
    FROM_CHECKPOINTS = (
        "gap",
        "There is no snapshot of that moment. {paths} comes from the nearest record, which may "
        "lack changes made by shell commands or by you.",
    )
    CHANGED_BY_OTHERS = "note", "Changed during the turn, outside the agent's tool calls: {paths}."
    CHANGED_BESIDE = "note", "Changed during the turn by {who}: {paths}."
    CANNOT_DIFF = "gap", "The changes could not be read. {why}"
    NOT_IN_PATCH = "gap", "`git apply` will not make the change to {paths}."
    IGNORED_NOT_IN_PATCH = "gap", "Left out of the patch, since git ignores it: {paths}."

    # A file's versions.
    EDITS_NOT_KNOWN = (
        "gap",
        "{turns} edited {paths} and left no usable record, so those lines have no known author.",
    )

    # Checks and bisect.
    CHANGED_MEANWHILE = (
        "note",
        "The check includes what others changed before the session's last turn ended: {paths}.",
    )
    PARTLY_KNOWN = "gap", "Skipped, since the files then are only partly known: {moments}."
    UNTESTABLE = "gap", "Skipped, since the command exited with 125: {moments}."

    # The files that a fork starts from.
    OTHERS_STILL_THERE = "note", "The files still hold the changes of {prompts}."
    TOO_LARGE_TO_COPY = (
        "gap",
        "Not copied: {paths}. Files too large for snapshots are copied only if they still exist, "
        "up to 2 GB in all.",
    )
    EDITED_SINCE = "note", "Edited by you: {paths}."
    BY_SESSION_SINCE = "note", "Changed by another session ({who}): {paths}."
    BY_GIT_SINCE = "note", "Brought in by git: {paths}."
    OPERATED_ON_SINCE = "note", "Changed by an adopt, undo or rewind: {paths}."
    WRITTEN_SINCE = "note", "Changed by another fork: {paths}."

    # Running in a worktree or in a check's copy.
    NAMES_ORIGINAL = "doubt", "This copy may still reach the original project through {paths}."
    SHARED_ENVIRONMENT = (
        "doubt",
        "The environment {paths} is shared with the original. Imports look in this copy first, "
        "but a package that the copy lacks comes from the original.",
    )
    BUILT_FROM_ORIGINAL = (
        "doubt",
        "Compiled from the original's sources: {paths}. Build it again to test changes to those.",
    )
    INSTALLED_FROM_ORIGINAL = (
        "doubt",
        "Installed from the original's sources, and not editable: {paths}. Imports may get that "
        "code until it is installed again.",
    )
    FORK_LACKS = "note", "The fork lacks what could not be copied: {records}. The original has it."
    NEIGHBOUR_MISSING = "gap", "The copy lacks {paths}, which lies beside the project. {why}"
    RULES_NOT_CARRIED = (
        "doubt",
        "Your own `claude` in the worktree lacks some of the project's deny rules, since {paths} "
        "is a link or is not valid JSON. Start it with `R`.",
    )
    NOT_COPIED = "doubt", "{paths} was not copied. {why}"
    GIT_FAILS = "doubt", "git does not work in the copy: {why}."
    SETUP_FAILED = "doubt", "The setup command under [worktree] in the config failed ({why})."

    def __init__(self, weight: Weight, sentence: str) -> None:
        self.weight, self.sentence = weight, sentence

    def about(self, *paths: str, **facts: object) -> "Notice":
        """Make a notice of this kind, by filling its sentence in with the paths and other facts."""
        return Notice(self, paths, self.sentence.format(paths=some(list(paths)), **facts))


class Notice(NamedTuple):
    """Something to tell the person. Code decides by its kind and paths, never by its text."""

    kind: Kind
    paths: tuple[str, ...]
    text: str

    def under(self, heading: str) -> "Notice":
        """A copy whose text begins with a heading, to say which of several turns it is about."""
        return self._replace(text=f"{heading}: {self.text}")


def by_urgency(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Order notices for showing, with no repeats: what a person would lose first, then doubts."""
    return tuple(sorted(dict.fromkeys(notices), key=_rank))


def _rank(notice: Notice) -> int:
    """A notice's place when several are shown: lost edits come first, and the rest by weight."""
    is_loss = notice.kind in (Kind.OVERWRITTEN, Kind.LINES_GIVE_WAY, Kind.REWRITE_STAYS)
    return -1 if is_loss else get_args(Weight).index(notice.kind.weight)


def texts(notices: Iterable[Notice], *weights: Weight) -> tuple[str, ...]:
    """The sentences of the notices that have one of these weights, or of all if none is given."""
    return tuple(notice.text for notice in notices if not weights or notice.kind.weight in weights)


Stored = list[tuple[str, tuple[str, ...], str]]  # each notice's kind by name, its paths and text


def to_stored(notices: Iterable[Notice]) -> Stored:
    """Turn notices into plain data, to be saved and shown again later."""
    return [(notice.kind.name, notice.paths, notice.text) for notice in notices]


def from_stored(stored: Stored) -> list[Notice]:
    """Read saved notices back, skipping any whose kind this release does not know."""
    known = Kind.__members__
    return [Notice(known[kind], paths, text) for kind, paths, text in stored if kind in known]


def as_json(notices: Iterable[Notice]) -> list[dict[str, object]]:
    """The notices as the commands print them with `--json`."""
    return [{"kind": n.kind.name.lower(), "text": n.text, "paths": n.paths} for n in notices]
