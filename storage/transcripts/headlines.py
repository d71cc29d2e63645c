"""A message as one plain line that says what it is about."""

import re

from turnback.storage.strings import one_line

AFTER_SUMMARY = "(continued from a summary)"
_SUMMARY = "This session is being continued from a previous conversation"
_PLAN = "Implement the following plan:"
_LOOKED_AT = 1200  # characters
_ANY_MARK = re.compile(r"[#*`<>\[\\~\n]")
# Compiled on first use, which many a start never comes to.
_HEADING = r"(?m)^#{1,6}[ \t]+(.+)"
_LABEL = r"(?i)(?:implementation )?plan ?[:—–-] +"
# A tag is a wrapper if it has a line to itself or a name that HTML would not have.
_DROPPED = (
    r"(?m)^[ \t]*(?:(?:```|~~~)[\w+-]*|[-=*_|: ]{3,}|</?[a-z]+>)[ \t]*$"
    r"|^[ \t]*(?:(?:#{1,6}|[-*+>])[ \t]+(?:\[[ x]\] )?)+"
    r"|</?[a-zA-Z]+(?:[-_][a-zA-Z]+)+(?: [^<>]{0,300})?/?>"
    r"|\\$|[-=_]{5,}"
)
_CODE_OR_EMPHASIS = (
    r"(?P<ticks>`+)(?P<code>[^`]+)(?P=ticks)"
    r"|(?<![\w*/])(?P<mark>\*{1,3}|~~|__(?=[^\W_]+ ))(?P<stressed>[^\s*./][^\n]{0,300}?)(?<=\S)"
    r"(?P=mark)(?![\w*])"
    r"|(?<![\w\]])!?\[(?P<label>[^\[\]\n]+)\]\([^()\s]+\)"
    r"|```+"
)


def headline(text: str) -> str:
    """Reduce a message to one plain line, for a title or the turn list.

    Wrappers and Markdown marks go, and what they hold stays. A plan gives its heading.
    """
    text = text[:_LOOKED_AT]
    if text.startswith(_SUMMARY):
        return AFTER_SUMMARY
    if text.startswith(_PLAN) and (plan := text.removeprefix(_PLAN).strip()):
        return _plan_title(plan)
    return _plain(text)


def _plan_title(plan: str) -> str:
    """Title a plan by the heading that it opens with, or else by its start, less any "Plan:"."""
    heading = re.match(_HEADING, plan)
    line = _plain(heading[1] if heading else plan)
    label = re.match(_LABEL, line)
    return line[label.end() :] if label else line


def gist(reply: str) -> str:
    """The first line of a reply that says anything, to describe a turn that has no real prompt."""
    return next(filter(None, map(headline, reply[:_LOOKED_AT].splitlines())), "")


def _plain(text: str) -> str:
    """Join a text into one line, and drop its Markdown marks and wrappers unless they are all."""
    may_be_list_item = text[1:2] == " "
    if _ANY_MARK.search(text) is None and "__" not in text and not may_be_list_item:
        return one_line(text)
    bare = re.sub(_HEADING, _lead_in, text)
    bare = re.sub(_DROPPED, "", bare)
    bare = re.sub(_CODE_OR_EMPHASIS, _marked_text, bare)
    return one_line(bare) or one_line(text)


def _lead_in(heading: re.Match[str]) -> str:
    """End a heading's words with a colon, or on one line they would run into what follows."""
    words = heading[1].rstrip("# \t\r")
    is_last = not heading.string[heading.end() :].strip()
    return words if is_last or words.rstrip("*`").endswith((":", ".", "?", "!")) else f"{words}:"


def _marked_text(match: re.Match[str]) -> str:
    """Give the text inside a matched code span, emphasis or link, without the marks around it."""
    prose = match["stressed"] or match["label"] or ""
    return match["code"] or re.sub(_CODE_OR_EMPHASIS, _marked_text, prose)
