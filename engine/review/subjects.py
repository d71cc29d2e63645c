"""A commit's subject, without a model: a title or a request that reads as one, or the files.

Most of what people type to an agent does not read as one, so a doubtful text is turned down.
Nothing is ever shortened to fit.
"""

import os
import re
from collections.abc import Iterator, Sequence

from turnback.storage.snapshots.state import Change
from turnback.storage.strings import count, one_line

LONGEST = 72
_MOST_NAMED = 3  # files


def _words(text: str) -> frozenset[str]:
    """Makes a set of the words in a text, so that long lists of them can be written compactly."""
    return frozenset(text.split())


_ASK_FOR_A_CHANGE = _words(
    "add allow avoid bump cache call change clean convert correct create delete deprecate disable "
    "document drop enable extend extract fix handle hide implement improve inline introduce log "
    "make merge migrate move port prevent pull refactor reject remove rename reorder replace "
    "restore return rewrite round set simplify sort speed split support switch tidy update "
    "upgrade validate wrap write"
)
_OPEN_A_QUESTION_OR_A_REPLY = _words(
    "am any are can could did do does has have how is may shall should was were what when where "
    "which who why will would explain look search summarize tell "
    "actually agreed ah alright also and awesome but carry continue cool done excellent exactly "
    "fine go good great hello hey hi hmm k keep lgtm looks nice no nope now oh ok okay oops "
    "perfect please proceed retry right same so sorry sounds still sure thank thanks try wait "
    "well y yeah yep yes"
)
# Such words mean something only within the conversation.
_POINTING = _words("above again both here i it me my our that them these this those us we you your")
_POLITENESS = re.compile(
    r"(?i)(?:(?:hey claude|ok|okay|now|also|please|let['’]s|(?:can|could|would) you)[, ]+)*"
)
_END_OF_SENTENCE = re.compile(r"(?<=[.!?])(?<!\b\w\.\w\.)(?<!\bvs\.)(?<!\.\.)\s|\n")
_UNFINISHED = ("…", "..", ":", ",", ";")
_QUESTION_MARKS = frozenset("?？؟")


def first_sentence(text: str) -> str:
    """Returns a text up to the end of its first sentence or line. "e.g." ends no sentence."""
    return one_line(_END_OF_SENTENCE.split(text.strip(), maxsplit=1)[0])


def subject_of_title(title: str) -> str:
    """Makes a commit's subject of a session's title, or returns "" if the title will not do.

    The title may be a whole first prompt.
    """
    return subject_of_request(title) or _as_subject(first_sentence(title))


def subject_of_request(prompt: str) -> str:
    """Makes a commit's subject of the change that a prompt asks for, or "" if it names none.

    "Can you add a cache? It is slow." gives "Add a cache". "Yes, do that" gives nothing.
    """
    sentence = first_sentence(prompt)
    request = _POLITENESS.sub("", sentence, count=1)
    if request.partition(" ")[0].lower().rstrip(".") not in _ASK_FOR_A_CHANGE:
        return ""
    was_polite = request != sentence
    return _as_subject(request.removesuffix("?") if was_polite else request)


def subject_of_files(changes: Sequence[Change]) -> str:
    """Makes a commit's subject such as "Update a.py and b.py", naming as many files as fit."""
    verb = "Update"
    if not any(change.before for change in changes):
        verb = "Add"
    elif not any(change.after for change in changes):
        verb = "Remove"
    subjects = (f"{verb} {names}" for names in _namings(sorted(c.path for c in changes)))
    return next(s for s in subjects if len(s) <= LONGEST and s.isprintable())


def _as_subject(sentence: str) -> str:
    """Capitalizes a sentence as a commit's subject, or returns "" if it would make a poor one.

    It would if it is too long, unfinished, conversational, or does not begin with a letter.
    """
    subject = sentence.rstrip(".!")
    if len(subject) > LONGEST or sentence.endswith(_UNFINISHED) or not subject[:1].isalpha():
        return ""
    if _is_conversation(subject):
        return ""
    first_word = subject.partition(" ")[0]
    is_plain_word = first_word.isalpha() and first_word.islower()  # unlike "fix:" or "iOS"
    return subject[0].upper() + subject[1:] if is_plain_word else subject


def _is_conversation(text: str) -> bool:
    """Whether a text is a question, a reply, or about something said before, and so no subject."""
    words = [re.split("['’]", word.strip(",.!:;()"))[0] for word in text.lower().split()]
    return (
        not _QUESTION_MARKS.isdisjoint(text)
        or words[0] in _OPEN_A_QUESTION_OR_A_REPLY
        or not _POINTING.isdisjoint(words)
    )


def _namings(paths: list[str]) -> Iterator[str]:
    """Yields ways to name these files in a commit's subject, from the fullest to the shortest."""
    names = [os.path.basename(path) for path in paths]
    if len(paths) <= _MOST_NAMED:
        yield _listed(paths)
        if len(set(names)) == len(names):
            yield _listed(names)
    files = count(len(paths), "file")
    if folder := os.path.commonpath([os.path.dirname(path) for path in paths]):
        yield f"{files} in {folder}"
    for named in range(min(_MOST_NAMED, len(names)) - 1, 0, -1):
        yield _listed([*names[:named], count(len(names) - named, "more file")])
    yield files


def _listed(names: list[str]) -> str:
    """Joins names as a sentence does: "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
