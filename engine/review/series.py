"""Which lines go into which commit, and a first draft of each message.

Lines that were only added or only removed can be parted one by one. Where one author's lines stand
in place of those that another removed, what lay between is gone, so the two cannot be parted.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.versions.writer import Writer
from turnback.engine.review.message import default_message
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked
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
    turns: tuple[OwnedTurn, ...] = ()  # that wrote it, beginning in the session with most lines

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]


class Series(NamedTuple):
    drafts: list[Draft]
    notices: tuple[Notice, ...] = ()


class _Piece(NamedTuple):
    """What cannot be parted."""

    path: str
    picked: Picked
    writers: list[Writer]

    def plus(self, other: "_Piece") -> "_Piece":
        writers = list(dict.fromkeys([*self.writers, *other.writers]))
        return _Piece(self.path, self.picked.plus(other.picked), writers)

    @property
    def is_sure(self) -> bool:
        return all(writer.by != "unsure" for writer in self.writers)


def kept_of(review: Review) -> dict[str, Picked]:
    return {path: kept for path, file in review.files.items() if any(kept := file.kept)}


def one_commit(review: Review, picked: Mapping[str, Picked]) -> Series:
    """These all need the files' writers, and read transcripts, so call them in a thread."""
    if not picked:
        raise Refusal(
            "Nothing is kept yet. Keep what should be committed, or split all by session."
        )
    pieces = list(_pieces(review, picked))
    yours = sorted({piece.path for piece in pieces if None in _ids(piece)})
    is_mixed = yours and any(any(_ids(piece)) for piece in pieces)
    told = (Kind.OWN_LINES_GO_IN.about(*yours),) if is_mixed else ()
    return Series([_draft(review, pieces)._replace(picked=picked)], told)


def of_session(review: Review, session: str) -> Series:
    pieces = [p for p in _pieces(review, everything_in(review)) if session in _ids(p)]
    own, left = _committable(review, pieces, lambda piece: _ids(piece) == {session})
    if not own:
        raise _nothing("That session has no uncommitted lines of its own here.", left)
    return Series([_draft(review, own)], left)


def split(review: Review, by: Split) -> Series:
    """Of what is kept, or with nothing kept of all. A person's own lines are left."""
    pieces = _pieces(review, kept_of(review) or everything_in(review))
    of_sessions = [piece for piece in pieces if any(_ids(piece))]
    own, left = _committable(review, of_sessions, lambda piece: all(_ids(piece)))

    def key(writer: Writer) -> Hashable:
        return (writer.id, writer.turn) if by == "turn" else writer.id

    groups = _joined(own, key)
    if not groups:
        raise _nothing("No session has uncommitted lines that can be parted from your own.", left)
    drafts = []
    for group in sorted(groups, key=lambda its: min(w.time for p in its for w in p.writers)):
        shared = sorted({piece.path for piece in group if len({*map(key, piece.writers)}) > 1})
        why = (Kind.SHARED_COMMIT.about(*shared, whose=f"{by}s"),) if shared else ()
        drafts.append(_draft(review, group, by_turn=by == "turn")._replace(notices=why))
    return Series(drafts, left)


def joined(failing: Draft, following: Draft) -> Draft:
    """One commit in place of two, with both messages, since the first fails its check."""
    picked = dict(failing.picked)
    for path, more in following.picked.items():
        picked[path] = picked.get(path, Picked()).plus(more)
    message = "\n\n".join(dict.fromkeys([failing.message.strip(), following.message.strip()]))
    why = Kind.JOINS_THE_NEXT.about(subject=failing.subject)
    notices = (*failing.notices, why, *following.notices)
    return Draft(picked, message, notices, (*failing.turns, *following.turns))


def other_split(by: Split) -> Split:
    return "turn" if by == "session" else "session"


def agents_lines(review: Review, path: str, names: Collection[str]) -> dict[str, frozenset[Line]]:
    """By hunk, the lines that are surely a session's and can be parted from everyone else's.

    A hunk with none is left out, and one that never has lines, such as a move, has an empty set.
    """
    file, theirs = review.files[path], Picked()
    for piece in _pieces(review, {path: file.pick(names)}):
        if all(_ids(piece)) and piece.is_sure:
            theirs = theirs.plus(piece.picked)
    lines = {name: theirs.lines & file.pick([name]).lines for name in names}
    return {name: its for name, its in lines.items() if its or name in theirs.wholes}


def _committable(
    review: Review, pieces: list[_Piece], is_own: Callable[[_Piece], bool]
) -> tuple[list[_Piece], tuple[Notice, ...]]:
    """With what to tell of the rest. Lines that may be a person's save go in only once kept."""
    kept, own, mixed, unsure = kept_of(review), list[_Piece](), set[str](), set[str]()
    for piece in pieces:
        its_kept = kept.get(piece.path, Picked())
        if not is_own(piece):
            mixed.add(piece.path)
        elif piece.is_sure or its_kept.plus(piece.picked) == its_kept:
            own.append(piece)
        else:
            unsure.add(piece.path)
    left = [Kind.MIXED_LINES_STAY.about(*sorted(mixed))] if mixed else []
    if unsure:
        doubt = Kind.UNSURE.about(*sorted(unsure), call="a command", ran="ran for a while")
        left.append(doubt.under("Left uncommitted until you keep it"))
    return own, tuple(left)


def _nothing(why: str, left: tuple[Notice, ...]) -> Refusal:
    return Refusal(" ".join([why, *texts(left)]))


def everything_in(review: Review) -> dict[str, Picked]:
    return {path: file.pick(file.hunks) for path, file in review.files.items()}


def _ids(piece: _Piece) -> set[str | None]:
    return {writer.id for writer in piece.writers}


def _pieces(review: Review, picked: Mapping[str, Picked]) -> Iterator[_Piece]:
    """What is picked, cut as finely by writer as it can be."""
    for path, chosen in picked.items():
        file, writers = review.files[path], review.writers[path]
        for name in chosen.wholes:
            yield _Piece(path, Picked(wholes=frozenset([name])), writers.of(file.hunks[name]))
        pieces = []
        for edit in (edit for hunk in file.whole.hunks for edit in hunk.edits):
            lines = {line: writers.lines[line] for line in lines_of([edit]) if line in chosen.lines}
            pieces += _pieces_of_edit(path, lines, is_deleted=file.change.after is None)
        yield from _tied(pieces, writers.added_again)


def _tied(pieces: list[_Piece], added_again: Mapping[Line, Line]) -> list[_Piece]:
    """Joins the piece that removes a line with the one that adds it again.

    Apart, one of them would lose or double a line that nobody changed.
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
    """One for each writer, or one for all if the edit cannot be parted."""
    writers = list(dict.fromkeys(lines.values()))
    adders = {writer for (side, _), writer in lines.items() if side == NEW}
    someone_only_removed = not adders.issuperset(writers)
    if someone_only_removed and (adders or is_deleted):
        return [_Piece(path, Picked(frozenset(lines)), writers)]
    shares: dict[Writer, set[Line]] = {writer: set() for writer in writers}
    for line, writer in lines.items():
        shares[writer].add(line)
    return [_Piece(path, Picked(frozenset(its)), [writer]) for writer, its in shares.items()]


def _joined(pieces: list[_Piece], key: Callable[[Writer], Hashable]) -> list[list[_Piece]]:
    groups: list[tuple[set[Hashable], list[_Piece]]] = []
    for piece in pieces:
        keys, members = {*map(key, piece.writers)}, [piece]
        for group in [group for group in groups if group[0] & keys]:
            groups.remove(group)
            keys, members = keys | group[0], group[1] + members
        groups.append((keys, members))
    return [members for _, members in groups]


def _draft(review: Review, pieces: list[_Piece], *, by_turn: bool = False) -> Draft:
    picked: dict[str, Picked] = {}
    for piece in pieces:
        picked[piece.path] = picked.get(piece.path, Picked()).plus(piece.picked)
    files = {path: review.files[path] for path in picked}
    changes = [Change(p, f.change.before, f.state_with(picked[p])) for p, f in files.items()]
    turns = _turns_of(pieces)
    return Draft(picked, default_message(turns, changes, by_turn=by_turn), turns=turns)


def _turns_of(pieces: list[_Piece]) -> tuple[OwnedTurn, ...]:
    """Those of the session with most lines come first, and each session's are oldest first."""
    lines = Counter[str | None]()
    for piece in pieces:
        lines.update(dict.fromkeys(_ids(piece), len(piece.picked.lines)))
    writers = {(w.id, w.turn): w for piece in pieces for w in piece.writers}.values()
    in_order = sorted(writers, key=lambda writer: (-lines[writer.id], writer.time))
    return tuple(writer.owned for writer in in_order if writer.owned)
