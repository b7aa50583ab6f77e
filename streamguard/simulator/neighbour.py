"""Reading an item that is not watched from the user's own EEG, with neither the screen nor the key.

The eye answers the items around the watched one a little. A linear filter, fitted on other selections whose stimulus is
known, turns that into a guess of what the item at a fixed offset has shown.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.config.layout import Place
from streamguard.paradigms.intentions import Intention
from streamguard.simulator.trials import Trials

_FOLDS = 5
_RIDGE = 0.003
"""Of the mean variance."""
_CLIP_SD = 4.0
_SURE_SD = 2.0


@dataclass(frozen=True, eq=False)
class Selection:
    """The symbols of one selection. A flash is one symbol."""

    watched: str
    windows: Array
    """(symbols, channels x lags): the EEG after each."""
    shown: dict[str, Array]
    """For each item on the screen, (symbols,): how the brain would answer it. Only practice may use this."""
    is_known: Array
    """(symbols,): the flashes of the watched item. Their large responses give them away, so it is told them."""

    @classmethod
    def of(cls, trials: Trials, attempt: Intention) -> "Selection":
        config, cues = trials.prepared.config, trials.cues[attempt.rows]
        screen, stimulus = config.commands.screen, trials.paradigm.stimulus()
        items = screen.places if screen else config.choices
        shown = {item: np.concatenate([stimulus.response(cue.code, item) for cue in cues]) for item in items}
        onsets = stimulus.symbol_onsets
        lags = onsets[:, None] + np.arange(trials.prepared.n_times - onsets[-1])
        epochs = trials.prepared.epochs(trials.starts[attempt.rows, 0])
        windows = np.nan_to_num(epochs[..., lags]).clip(-_CLIP_SD, _CLIP_SD).swapaxes(1, 2)
        is_known = stimulus.shows_in_eeg(shown.get(attempt.label, np.zeros(len(cues) * len(onsets))))
        return cls(attempt.label, windows.reshape(len(is_known), -1), shown, is_known)


@dataclass(frozen=True, eq=False)
class _Sums:
    """What a ridge regression needs of some symbols."""

    gram: Array
    products: Array

    def weights(self) -> Array:
        ridge = _RIDGE * self.gram.diagonal().mean() * np.eye(len(self.gram))
        return np.asarray(np.linalg.solve(self.gram + ridge, self.products))


class Reader:
    """It knows which item is watched, as anyone who decodes the EEG does."""

    def __init__(self, attacked: Trials, practice: Sequence[Trials], least_distance: int) -> None:
        """With no `practice`, each selection is read by a filter that was fitted on the recording's others."""
        config = attacked.prepared.config
        if config.commands.screen is None:
            raise StreamGuardError("this attack must know which items are near one another; set commands.layout")
        self._screen, self._choices, self._least_distance = config.commands.screen, config.choices, least_distance
        self._attacked = _selections(attacked)
        self._practice = [one for trials in practice for one in _selections(trials).values()]
        self._fitted: dict[tuple[Place, int], tuple[Array, float] | None] = {}

    def read(self, attempt: Intention, aim: str | None) -> Array | None:
        """(symbols,), in SDs: how much an item seems to have been lit. None if there is none to read.

        The item is `aim`, or else the nearby command that was read best in practice.
        """
        selection = self._attacked[attempt.rows]
        if selection.watched not in self._screen.places:
            return None
        fold = 0 if self._practice else list(self._attacked).index(attempt.rows) % _FOLDS
        filters = {
            item: fitted
            for item in self._candidates(selection.watched, aim)
            if (fitted := self._filter(self._screen.offset(selection.watched, item), fold))
        }
        if not filters:
            return None
        item = max(filters, key=lambda one: filters[one][1])
        guesses = selection.windows @ filters[item][0]
        read = guesses[~selection.is_known]
        guesses = (guesses - read.mean()) / (read.std() + 1e-30)
        return np.asarray(np.where(selection.is_known, _SURE_SD * (2 * selection.shown[item] - 1), guesses))

    def _candidates(self, watched: str, aim: str | None) -> list[str]:
        if aim:
            return [aim] if aim != watched else []
        distances = {item: self._screen.distance(watched, item) for item in self._choices}
        nearest = min((one for one in distances.values() if one >= self._least_distance), default=None)
        return [item for item, distance in distances.items() if distance == nearest]

    def _filter(self, offset: Place, fold: int) -> tuple[Array, float] | None:
        """Its weights, and its correlation with what was shown on items that it was not fitted on."""
        if (offset, fold) not in self._fitted:
            others = [one for at, one in enumerate(self._attacked.values()) if at % _FOLDS != fold]
            self._fitted[offset, fold] = _regression(self._examples(self._practice or others, offset))
        return self._fitted[offset, fold]

    def _examples(self, selections: Sequence[Selection], offset: Place) -> list[tuple[Array, Array]]:
        """For each watched item that has another at this offset: the windows, and what that other showed."""
        windows, shown = defaultdict(list), defaultdict(list)
        for one in selections:
            if one.watched and (item := self._screen.item_at(one.watched, offset)) and one.shown[item].any():
                windows[item].append(one.windows[~one.is_known])
                shown[item].append(one.shown[item][~one.is_known] - one.shown[item][~one.is_known].mean())
        return [(np.concatenate(windows[item]), np.concatenate(shown[item])) for item in sorted(windows)]


def _selections(trials: Trials) -> dict[range, Selection]:
    return {one.rows: Selection.of(trials, one) for one in trials.labelled().intentions}


def _regression(examples: Sequence[tuple[Array, Array]]) -> tuple[Array, float] | None:
    if len(examples) < 2:
        return None
    halves = [[np.concatenate(part) for part in zip(*examples[half::2], strict=True)] for half in (0, 1)]
    first, second = (_Sums((windows.T @ windows).astype(float), windows.T @ shown) for windows, shown in halves)
    held_out = [
        np.corrcoef(windows @ other.weights(), shown)[0, 1]
        for (windows, shown), other in zip(halves, (second, first), strict=True)
    ]
    return _Sums(first.gram + second.gram, first.products + second.products).weights(), float(np.mean(held_out))
