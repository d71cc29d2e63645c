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
    (*keys.MAIN, *keys.MORE, *keys.LISTS, *keys.TRANSCRIPT),
    (*keys.MAIN, *keys.MORE, *keys.LISTS, *keys.DIFF),
    keys.AT_TIMES,
    keys.COMPOSER,
    (*keys.PREVIEW, *keys.FILES, *keys.CLOSE),
    (*keys.RANKING, *keys.FILES_TAB, *keys.FILES, *keys.CLOSE),
    (*keys.RANKING, *keys.RANKING_TAB, *keys.CLOSE),
    (*keys.VERSIONS, *keys.CLOSE),
    (*keys.SEARCH, *keys.CLOSE),
)


class Preferences:
    def __init__(self, config: Config) -> None:
        self.mistakes: list[str] = []
        self.theme = self._theme(config.theme)
        self.keys: dict[str, str] = {}
        for name, given in config.keys.items():
            if self._fits(action := keys.OTHER_NAMES.get(name, name), given):
                self.keys[action] = f"{self.keys[action]},{given}" if action in self.keys else given
        self._settle_clashes()

    def _theme(self, name: str) -> str:
        known = [*(theme.name for theme in THEMES), *BUILTIN_THEMES]
        if name in known:
            return name
        guess = _guess(name, known, "ctrl+p lists them.")
        self.mistakes.append(f"theme = {name!r} in the config is no theme. {guess}")
        return known[0]

    def _fits(self, name: str, given: str) -> bool:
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
        """Of two actions on one key the first acts, so a setting that never would is dropped."""

        def pressed(key: keys.Key) -> set[str]:
            return set(keys.written(self.keys.get(key.id, key.keys)).split())

        for first, second in (pair for group in _TOGETHER for pair in combinations(group, 2)):
            mine, other = (second, first) if second.id in self.keys else (first, second)
            if mine.id not in self.keys or not (shared := pressed(first) & pressed(second)):
                continue
            if other.gives_way and other.id not in self.keys:
                self.keys[other.id] = ""
            else:
                self.mistakes.append(
                    f"keys.{mine.id} in the config uses {min(shared)}, and so does {other.id}. "
                    "Give one of them another key."
                )
                if mine is second and shared == pressed(mine):
                    del self.keys[mine.id]
        self.mistakes = list(dict.fromkeys(self.mistakes))


def _guess(name: str, known: list[str], otherwise: str) -> str:
    return next((f"Did you mean {close}?" for close in get_close_matches(name, known)), otherwise)
