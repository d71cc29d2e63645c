"""What is said of a fold, a reword and a drop, in the app and by `commit`."""

from collections.abc import Sequence

from turnback.engine.review.folding import Folding, Placement, emptied_by
from turnback.engine.review.rewriting import Rewriting
from turnback.storage.strings import some
from turnback.storage.workspace.plan import Plan
from turnback.tui.wording import in_past_tense, sentence


def place_of(folding: Folding, one: Placement) -> str:
    """Say where a hunk of a fold is, as in "pricing.py:41". One with no lines has only its path."""
    file = folding.review.files[one.path]
    line = file.whole.first_line(file.hunks[one.hunk])
    return f"{one.path}:{line}" if line else one.path


def fate_of(folding: Folding, one: Placement) -> str:
    """Say in one sentence which commit a hunk goes into, or leaves if it is rejected, and why."""
    commit = folding.branch.by_name.get(one.to.commit)
    if commit:
        where = f"{'is removed from' if folding.in_files else 'goes into'} {commit.label}"
    else:
        where = "is undone only in the file" if folding.in_files else "stays uncommitted"
    return f"{place_of(folding, one)} {where}: {one.to.why}."


def side_effects(folding: Folding, rewriting: Rewriting) -> Sequence[str]:
    """Warn of what else a fold does: pushed commits get a fixup, and emptied commits go."""
    branch, targets = folding.branch, {one.to.commit for one in folding.placements}
    pushed = [one.label for one in branch.commits if one.name in targets & branch.pushed]
    return [
        *(f"{label} is pushed, so it gets a fixup! commit instead." for label in pushed),
        *(f"{label} would be empty, so it is dropped." for label in emptied_by(rewriting, branch)),
    ]


def outcome(plan: Plan) -> str:
    """Report a finished fold, reword, drop or rejection, with its heading in the past tense."""
    is_drop = bool(plan.rewrite and plan.rewrite.drop)
    files = f", and undid its changes to {some(plan.changed)}" if is_drop and plan.changed else ""
    return f"{sentence(in_past_tense(plan.heading))}{files}."
