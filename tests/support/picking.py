"""Random changes that are awkward to pick lines from, and what any pick of them must give."""

from functools import cache

from turnback.storage.text.picked_lines import NEW, OLD

_WORDS = ["", "", "}", "x = 1", "x = 10", "  x = 1", "y = 2", "return x", "return y", "# é"]


def awkward_texts(chance):
    """Two texts with repeated lines. They may lack a last line end, or have CRLF or a mark."""
    old = chance.choices(_WORDS, k=chance.randint(1, 9))
    new = list(old)
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(new))
        new[at : at + chance.randint(0, 3)] = chance.choices(_WORDS, k=chance.randint(0, 4))
    end, mark = chance.choice(["\n", "\r\n"]), chance.choice(["", "", "\ufeff"])
    sides = (lines if any(lines) else [*lines, "z"] for lines in (old, new))
    return [mark + end.join(lines) + chance.choice([end, end, ""]) for lines in sides]


def bare(lines):
    return [line.rstrip(b"\r\n").removeprefix("\ufeff".encode()) for line in lines]


def holds_exactly(result, old, new, edits, picked):
    """Whether it is the old lines not picked and the new ones picked, each side in its order."""
    result, old, new = bare(result), bare(old), bare(new)
    was = at = 0
    for edit in edits:
        context = old[was : edit.old_start]
        staying = [old[n] for n in range(edit.old_start, edit.old_end) if (OLD, n) not in picked]
        coming = [new[n] for n in range(edit.new_start, edit.new_end) if (NEW, n) in picked]
        start = at + len(context)
        end = start + len(staying) + len(coming)
        if result[at:start] != context or not _interleaves(result[start:end], staying, coming):
            return False
        was, at = edit.old_end, end
    return result[at:] == old[was:]


def _interleaves(lines, ones, others):
    @cache
    def goes_on(one, other):
        line = lines[one + other : one + other + 1]
        return not line or (
            (line == ones[one : one + 1] and goes_on(one + 1, other))
            or (line == others[other : other + 1] and goes_on(one, other + 1))
        )

    return len(lines) == len(ones) + len(others) and goes_on(0, 0)
