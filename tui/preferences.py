"""The parts of the config that only the app can judge: keys and the theme."""

from difflib import get_close_matches
from itertools import combinations

from textual.keys import Keys
from textual.theme import BUILTIN_THEMES

from turnback.storage.config import Config
from turnback.tui import keys
from turnback.tui.themes import THEMES

_MODIFIERS = {"ctrl", "shift", "alt", "meta", "super", "hyper"}
_KEY_NAMES = {key.value for key in Keys} | {*keys.SPELLED, "space", "comma"}
# Keys that are live at one time. AT_TIMES share keys with MAIN by design.
_TOGETHER = (
    (*keys.MAIN, *keys.LISTS, *keys.TRANSCRIPT),
    (*keys.MAIN, *keys.LISTS, *keys.DIFF),
    keys.AT_TIMES,
    keys.COMPOSER,
    (*keys.PREVIEW, *keys.WINNER, *keys.FILES, *keys.CLOSE),
    (*keys.REVIEW, *keys.COMMITS, *keys.FILES, *keys.CLOSE),
    (*keys.BISECT, *keys.FILES, *keys.CLOSE),
    (*keys.RANKING, *keys.FILES_TAB, *keys.FILES, *keys.CLOSE),
    (*keys.RANKING, *keys.RANKING_TAB, *keys.CLOSE),
    (*keys.VERSIONS, *keys.CLOSE),
    (*keys.SEARCH, *keys.CLOSE),
)


class Preferences:
    """The config's theme and keys as the app will use them, and what was wrong with them."""

    def __init__(self, config: Config) -> None:
        self.mistakes: list[str] = []
        self.theme = self._theme(config.theme)
        self.keys: dict[str, str] = {}
        for name, given in config.keys.items():
            if self._fits(action := keys.OTHER_NAMES.get(name, name), given):
                self.keys[action] = f"{self.keys[action]},{given}" if action in self.keys else given
        self._settle_clashes()

    def _theme(self, name: str) -> str:
        """The theme with this name. An unknown one is noted as a mistake, and the default used."""
        known = [*(theme.name for theme in THEMES), *BUILTIN_THEMES]
        if name in known:
            return name
        guess = _guess(name, known, "ctrl+p lists them.")
        self.mistakes.append(f"theme = {name!r} in the config is not a theme. {guess}")
        return known[0]

    def _fits(self, name: str, given: str) -> bool:
        """Whether a line under [keys] names an action and real keys. If not, that is noted."""
        if name not in keys.BY_ID:
            guess = _guess(name, list(keys.BY_ID), "The manual's Keys page lists them.")
            self.mistakes.append(f"keys.{name} in the config is not an action. {guess}")
            return False
        for *modifiers, key in (one.strip().split("+") for one in given.split(",")):
            if not (len(key) == 1 or key in _KEY_NAMES) or not _MODIFIERS.issuperset(modifiers):
                told = f"keys.{name} = {given!r} in the config is not a key, such as x or ctrl+x."
                self.mistakes.append(told)
                return False
        return True

    def _settle_clashes(self) -> None:
        """Settles each pair of actions that are live together, if the config moved one of them."""
        given = dict(self.keys)
        for group in _TOGETHER:
            for first, second in combinations(group, 2):
                if second.id in given:
                    self._settle(second, first, given)
                elif first.id in given:
                    self._settle(first, second, given)
        self.mistakes = list(dict.fromkeys(self.mistakes))

    def _settle(self, moved: keys.Key, other: keys.Key, given: dict[str, str]) -> None:
        """Takes a moved action's keys from another's defaults. If both were set, it is a mistake.

        An action that is left with no key stays in the menu.
        """
        taken = keys.written(given[moved.id]).split()
        has = self.keys.get(other.id, other.keys).split(",")
        if not (shared := [key for key in has if keys.written(key) in taken]):
            return
        if other.id in given:
            self.mistakes.append(
                f"keys.{moved.id} in the config uses {keys.written(shared[0])}, and so does "
                f"{other.id}. Give one of them another key."
            )
        else:
            self.keys[other.id] = ",".join(key for key in has if key not in shared)


def _guess(name: str, known: list[str], otherwise: str) -> str:
    """Suggests the known name that is closest to a mistyped one, or else returns `otherwise`."""
    return next((f"Did you mean {close}?" for close in get_close_matches(name, known)), otherwise)
