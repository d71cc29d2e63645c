"""Which lines go into which commit, and a first draft of each message.

The picked changes are cut into pieces, as finely by writer as they can be, and each commit is a
group of pieces. Lines that were only added or only removed can be parted one by one. Where one
writer's lines stand in place of those that another removed, what lay between is gone, so the two
make one piece. Writers who share a piece share a commit:

    +import os     session A              commit 1: A
    -x = 1         session B removed it
    +x = 3         session C added it     commit 2: B and C
    +# a note      you                    stays uncommitted
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.versions.writer import Writer
from turnback.engine.managing.masking import Masker
from turnback.engine.review.message import default_message, masker_for
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked, picked_together
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, Notice, texts
from turnback.storage.snapshots.state import Change
from turnback.storage.text.picked_lines import NEW, Line, lines_of

Split = Literal["session", "turn"]


class Draft(NamedTuple):
    """One commit of a series. Its lines go on top of those before it."""

    picked: Mapping[str, Picked]
    message: str
    notices: tuple[Notice, ...] = ()
    turns: tuple[OwnedTurn, ...] = ()  # that wrote it; the session with most lines comes first

    @property
    def subject(self) -> str:
        """The first line of the message."""
        return self.message.strip().partition("\n")[0]


class Series(NamedTuple):
    """Commits to make one on top of the other, and notices about what stays out of them."""

    drafts: list[Draft]
    notices: tuple[Notice, ...] = ()


class _Piece(NamedTuple):
    """Changes to one file that have to go into the same commit, and who made them."""

    path: str
    picked: Picked
    writers: list[Writer]

    def plus(self, other: "_Piece") -> "_Piece":
        """Joins two parts of a file's change, with their writers, to go into one commit."""
        writers = list(dict.fromkeys([*self.writers, *other.writers]))
        return _Piece(self.path, self.picked.plus(other.picked), writers)

    @property
    def is_sure(self) -> bool:
        """Whether it is certain who wrote all of these lines.

        It is not for lines that appeared during a slow command, as the person may have saved them.
        """
        return all(writer.by != "unsure" for writer in self.writers)

    @property
    def sessions(self) -> set[str | None]:
        """The ids of the sessions that wrote these changes, with None for any other writer."""
        return {writer.id for writer in self.writers}

    @property
    def is_by_a_session(self) -> bool:
        """Whether some session wrote any of these changes, which makes them a split's concern."""
        return any(self.sessions)

    @property
    def is_only_by_sessions(self) -> bool:
        """Whether sessions made all of these changes, and neither you, git nor an operation any."""
        return all(self.sessions)

    def owners(self, by: Split) -> set[Hashable]:
        """Returns the sessions, or in a split by turn the turns, that wrote these changes.

        A split makes one commit for each owner, and owners who share changes share a commit.
        """
        if by == "turn":
            return {(writer.id, writer.turn) for writer in self.writers}
        return {writer.id for writer in self.writers}


class _Committable(NamedTuple):
    pieces: list[_Piece]
    notices: tuple[Notice, ...]  # about the pieces that stay uncommitted


class _Group(NamedTuple):
    """The pieces of one commit, and the sessions or turns that wrote them."""

    owners: set[Hashable]
    pieces: list[_Piece]


def kept_of(review: Review) -> dict[str, Picked]:
    """Returns what the person has kept, by path, leaving out files with nothing kept."""
    by_path = {path: file.kept for path, file in review.files.items()}
    return {path: kept for path, kept in by_path.items() if any(kept)}


def one_commit(review: Review, picked: Mapping[str, Picked], message: str | None = None) -> Series:
    """Drafts one commit of the picked changes, with a notice if yours go in beside an agent's.

    The files' writers must have been found. This reads transcripts, so call it in a thread.
    """
    if not picked:
        raise Refusal(
            "Nothing is kept yet. Keep the hunks to commit, or split the work into one commit "
            "for each session."
        )
    pieces = list(_pieces(review, picked))
    your_paths = sorted({piece.path for piece in pieces if not piece.is_only_by_sessions})
    is_mixed = your_paths and any(piece.is_by_a_session for piece in pieces)
    notices = (Kind.OWN_LINES_GO_IN.about(*your_paths),) if is_mixed else ()
    return Series([_lone_draft(review, pieces, message)._replace(picked=picked)], notices)


def of_session(review: Review, session: str, message: str | None = None) -> Series:
    """Drafts one commit of the lines that one session wrote and that can be parted from others'.

    The files' writers must have been found. This reads transcripts, so call it in a thread.
    """
    pieces = [p for p in _pieces(review, everything_in(review)) if session in p.sessions]
    own, notices = _committable_pieces(review, pieces, lambda piece: piece.sessions == {session})
    if not own:
        raise _nothing_to_commit("That session has no uncommitted lines of its own here.", notices)
    return Series([_lone_draft(review, own, message)], notices)


def split(review: Review, by: Split) -> Series:
    """Drafts a commit for each session or turn, oldest first. Your own lines stay uncommitted.

    It splits what is kept, or everything if nothing is. The files' writers must have been found.
    This reads transcripts, so call it in a thread.
    """
    pieces = _pieces(review, kept_of(review) or everything_in(review))
    of_sessions = [piece for piece in pieces if piece.is_by_a_session]
    own, notices = _committable_pieces(review, of_sessions, lambda p: p.is_only_by_sessions)
    if not own:
        why = "No session has uncommitted lines that can be committed without yours."
        raise _nothing_to_commit(why, notices)
    groups = sorted(_grouped(own, by), key=_first_written)
    masker = masker_for(_turns_of(own))
    return Series([_draft_of_group(review, group, by, masker) for group in groups], notices)


def _first_written(pieces: list[_Piece]) -> float:
    """Returns when the earliest turn began that wrote any of a commit's changes, to sort by."""
    return min(writer.time for piece in pieces for writer in piece.writers)


def _draft_of_group(review: Review, pieces: list[_Piece], by: Split, masker: Masker) -> Draft:
    """Drafts one commit of a split by session or by turn, from the changes that go into it.

    If several of them share the commit, a notice names the files in which their lines cannot be
    parted.
    """
    shared = sorted({piece.path for piece in pieces if len(piece.owners(by)) > 1})
    notices = (Kind.SHARED_COMMIT.about(*shared, whose=f"{by}s"),) if shared else ()
    draft = _draft(pieces)._replace(notices=notices)
    return _with_default_message(review, draft, masker, by_turn=by == "turn")


def joined(failing: Draft, following: Draft) -> Draft:
    """Merges a commit that fails its check into the next one, keeping both messages."""
    picked = picked_together([*failing.picked.items(), *following.picked.items()])
    message = "\n\n".join(dict.fromkeys([failing.message.strip(), following.message.strip()]))
    why = Kind.JOINS_THE_NEXT.about(subject=failing.subject)
    notices = (*failing.notices, why, *following.notices)
    return Draft(picked, message, notices, (*failing.turns, *following.turns))


def other_split(by: Split) -> Split:
    """Returns the other way to split, for the key that switches between the two."""
    return "turn" if by == "session" else "session"


def agents_lines(review: Review, path: str, names: Collection[str]) -> dict[str, frozenset[Line]]:
    """Returns, by hunk, the lines that are surely a session's and can be parted from yours.

    The person can then keep only the agents' part of these hunks. A hunk with no such line is left
    out. One that a session made and that has no lines at all, such as a move, has an empty set.
    """
    file, by_agents = review.files[path], Picked()
    for piece in _pieces(review, {path: file.pick(names)}):
        if piece.is_only_by_sessions and piece.is_sure:
            by_agents = by_agents.plus(piece.picked)
    by_hunk = {name: by_agents.lines & file.pick([name]).lines for name in names}
    return {name: lines for name, lines in by_hunk.items() if lines or name in by_agents.wholes}


def _committable_pieces(
    review: Review, pieces: list[_Piece], is_own: Callable[[_Piece], bool]
) -> _Committable:
    """Chooses the changes that may be committed as agents' work, and words notices for the rest.

    A piece is a part of a file's change that cannot be cut further. It stays out unless `is_own`
    accepts its writers. One whose writer is unsure may be a file that the person saved during a
    command, so it goes in only once they have kept it.
    """
    kept = kept_of(review)
    own: list[_Piece] = []
    mixed_paths, unsure_paths = set[str](), set[str]()
    for piece in pieces:
        if not is_own(piece):
            mixed_paths.add(piece.path)
        elif piece.is_sure or kept.get(piece.path, Picked()).includes(piece.picked):
            own.append(piece)
        else:
            unsure_paths.add(piece.path)
    notices = [Kind.MIXED_LINES_STAY.about(*sorted(mixed_paths))] if mixed_paths else []
    if unsure_paths:
        doubt = Kind.UNSURE.about(*sorted(unsure_paths), call="a command", ran="ran for a while")
        notices.append(doubt.under("Left uncommitted until you keep it"))
    return _Committable(own, tuple(notices))


def _nothing_to_commit(why: str, notices: tuple[Notice, ...]) -> Refusal:
    """Makes the refusal for an empty commit, followed by the notices of what had to stay out."""
    return Refusal(" ".join([why, *texts(notices)]))


def everything_in(review: Review) -> dict[str, Picked]:
    """Picks every hunk of every file in a review, kept or not."""
    return {path: file.pick(file.hunks) for path, file in review.files.items()}


def _pieces(review: Review, picked: Mapping[str, Picked]) -> Iterator[_Piece]:
    """Cuts the picked changes into the smallest pieces that can be committed apart, by writer.

    Each piece is some lines of one file, or a hunk without lines, with whoever wrote it. A split
    groups them into commits.
    """
    for path, chosen in picked.items():
        file, writers = review.files[path], review.writers[path]
        for name in chosen.wholes:
            yield _Piece(path, Picked(wholes=frozenset([name])), writers.of(file.hunks[name]))
        pieces = []
        for edit in (edit for hunk in file.whole.hunks for edit in hunk.edits):
            lines = {line: writers.lines[line] for line in lines_of([edit]) if line in chosen.lines}
            pieces += _pieces_of_edit(path, lines, is_deleted=file.change.after is None)
        yield from _tied_together(pieces, writers.added_again)


def _tied_together(pieces: list[_Piece], added_again: Mapping[Line, Line]) -> list[_Piece]:
    """Joins the parts of a file's change that remove an unchanged line and add it again.

    The diff can show a line that nobody changed as moved, and `added_again` has each such removal
    with its addition. Committed apart, one of the two parts would lose or double that line.
    """
    owner = {line: at for at, piece in enumerate(pieces) for line in piece.picked.lines}
    tied = dict(enumerate(pieces))
    for removed, added in added_again.items():
        first, second = owner.get(removed), owner.get(added)
        if first is not None and second is not None and first != second:
            other = tied.pop(second)
            tied[first] = tied[first].plus(other)
            owner |= dict.fromkeys(other.picked.lines, first)
    return list(tied.values())


def _pieces_of_edit(path: str, lines: Mapping[Line, Writer], *, is_deleted: bool) -> list[_Piece]:
    """Cuts one edit's lines into a part for each writer to commit, or leaves them whole if it must.

    It must if someone only removed lines, and another writer then added lines there or deleted the
    file. What lay between the two is gone, so neither change can be committed alone.
    """
    writers = list(dict.fromkeys(lines.values()))
    adders = {writer for (side, _), writer in lines.items() if side == NEW}
    someone_only_removed = not adders.issuperset(writers)
    if someone_only_removed and (adders or is_deleted):
        return [_Piece(path, Picked(frozenset(lines)), writers)]
    shares: dict[Writer, set[Line]] = {writer: set() for writer in writers}
    for line, writer in lines.items():
        shares[writer].add(line)
    return [_Piece(path, Picked(frozenset(its)), [writer]) for writer, its in shares.items()]


def _grouped(pieces: list[_Piece], by: Split) -> list[list[_Piece]]:
    """Groups changes into commits, so that all that one session or turn wrote is in one commit.

    A piece is a change that cannot be cut further, so one that two of them wrote merges their
    groups.
    """
    groups: list[_Group] = []
    for piece in pieces:
        merged = _Group(piece.owners(by), [piece])
        for group in [group for group in groups if group.owners & merged.owners]:
            groups.remove(group)
            merged = _Group(merged.owners | group.owners, group.pieces + merged.pieces)
        groups.append(merged)
    return [group.pieces for group in groups]


def _lone_draft(review: Review, pieces: list[_Piece], message: str | None) -> Draft:
    """Drafts a commit that is no part of a split, with the given message or else a default one.

    A default has to be masked, which reads whole sessions, so it is made only if it is needed.
    """
    draft = _draft(pieces)
    if message is not None:
        return draft._replace(message=message)
    return _with_default_message(review, draft, masker_for(draft.turns))


def _draft(pieces: list[_Piece]) -> Draft:
    """Drafts one commit of these changes, which has no message yet."""
    picked = picked_together((piece.path, piece.picked) for piece in pieces)
    return Draft(picked, "", turns=_turns_of(pieces))


def _with_default_message(
    review: Review, draft: Draft, masker: Masker, *, by_turn: bool = False
) -> Draft:
    """Gives a draft the message that its turns and files suggest, with secrets masked."""
    changes = []
    for path, part in draft.picked.items():
        file = review.files[path]
        changes.append(Change(path, file.change.before, file.state_with(part)))
    return draft._replace(message=default_message(draft.turns, changes, masker, by_turn=by_turn))


def _turns_of(pieces: list[_Piece]) -> tuple[OwnedTurn, ...]:
    """Lists the turns that wrote a commit's changes. The first gives the commit its subject.

    The turns of the session with most lines come first, and each session's are oldest first.
    """
    lines = Counter[str | None]()
    for piece in pieces:
        lines.update(dict.fromkeys(piece.sessions, len(piece.picked.lines)))
    writers = {(w.id, w.turn): w for piece in pieces for w in piece.writers}.values()
    in_order = sorted(writers, key=lambda writer: (-lines[writer.id], writer.time))
    return tuple(writer.owned for writer in in_order if writer.owned)
