"""The paths in which a plan clashes with later edits, and how a person's choice settles each."""

from collections.abc import Set
from typing import NamedTuple

from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import count, one_line
from turnback.storage.text.merge import Merged
from turnback.storage.workspace.plan import Choice


class Settlement(NamedTuple):
    """What becomes of each conflict in a plan. Paths that the person skips are not in it."""

    reasons: dict[str, str]  # why each path is in conflict
    unwritten: set[str]  # neither merged by lines nor overwritten
    kept: set[str]  # left as they are: by choice, or since the merge by lines changes nothing
    mixed: set[str]  # get the clashing lines of both sides
    overwritten: set[str]
    giving_way: dict[str, list[bytes]]  # merged by lines, with the edited lines that each loses

    @property
    def undecided(self) -> tuple[str, ...]:
        """The conflicts that the person has yet to settle, which stop the plan."""
        return tuple(sorted(self.unwritten - self.kept))

    def notices(self) -> list[Notice]:
        """Tell the person how each conflict was settled, beginning with the edits they lose."""
        notices = [Kind.OVERWRITTEN.about(*sorted(self.overwritten))] if self.overwritten else []
        notices += [_lines_lost(path, lines) for path, lines in sorted(self.giving_way.items())]
        notices += [Kind.BOTH_SIDES.about(path) for path in sorted(self.mixed)]
        notices += [Kind.KEPT.about(path, why=self.reasons[path]) for path in sorted(self.kept)]
        return notices


class Conflicts:
    """The conflicts that a planner has met so far."""

    def __init__(self) -> None:
        """Begin a plan's list of the paths that clash with later edits, with none."""
        self.reasons: dict[str, str] = {}  # the first reason for each path
        self.unjoinable: set[str] = set()  # cannot be merged line by line, such as binary files
        # For each path in which both sides changed the same lines: the lines of the later edit,
        # now on the disk, that a merge line by line would remove.
        self._later_lines_lost: dict[str, list[bytes]] = {}

    def add(self, path: str, merged: Merged) -> None:
        """Note that a plan's change to a path clashes with later edits, for `settle` to decide.

        It also notes if a merge line by line is impossible, or which of the later lines it would
        lose.
        """
        self.reasons.setdefault(path, merged.conflict)
        if not merged.by_lines:
            self.unjoinable.add(path)
        elif merged.overlaps:
            self._later_lines_lost.setdefault(path, []).extend(merged.lost)

    def settle(self, choice: Choice, unchanged: Set[str]) -> Settlement:
        """Sort the conflicts by what the person chose: to merge by lines, overwrite or keep.

        A merge by lines keeps the clashing lines of both sides if the path is in `choice.both`.
        Otherwise the later edits give way on those lines, and the result lists what is lost.
        `unchanged` are the paths whose merged result is what the disk holds already.
        """
        reasons = {path: why for path, why in self.reasons.items() if path not in choice.skip}
        joined = set(filter(choice.joins, reasons.keys() - self.unjoinable))
        whole = reasons.keys() - joined
        overwritten = {path for path in whole if choice.for_conflict(path) == "overwrite"}
        kept = {path for path in whole if choice.for_conflict(path) == "keep"}
        merged = joined - unchanged
        overlapping = (merged - choice.both) & self._later_lines_lost.keys()
        return Settlement(
            reasons=reasons,
            unwritten=whole - overwritten,
            kept=kept | (joined & unchanged),
            mixed=merged & choice.both,
            overwritten=overwritten,
            giving_way={path: self._later_lines_lost[path] for path in overlapping},
        )


def _lines_lost(path: str, lost: list[bytes]) -> Notice:
    """The notice that says which later edits a file loses when it is merged line by line.

    If it loses none, the notice says instead that a rewrite of the same lines stays.
    """
    if not lost:
        return Kind.REWRITE_STAYS.about(path)
    lines = count(len(lost), "edited line")
    first_with_text = next((line for line in lost if line.strip()), b"")
    if sample := one_line(first_with_text.decode(errors="replace"), 40):
        lines += f": “{sample}”" if len(lost) == 1 else f", from “{sample}” on"
    return Kind.LINES_GIVE_WAY.about(path, lines=lines)
