"""A request's window: given, looked up by model, and lowered by what the provider refuses."""

import time

from msgspec.structs import replace

from ..errors import InvalidInput
from ..formats.overflow import Overflow, input_limit
from ..formats.windows import window_of
from ..policy import DEFAULT_WINDOW
from .footprint import Model
from .state import LearnedWindow, State, StateFile, storable

_GUESS_SHARE = 0.8  # of a refused request: low enough to get through in a try or two
_LEAST_GUESS = 2000  # no model takes less, so a smaller request was refused for something that we cannot measure
_GUESS_SECONDS = 3600  # a guess may be far too low, and finding out costs one refused request


class Windows:
    """It is also the offloader's `Sizing`: a tool's result is for the model of the last request."""

    def __init__(self, state: StateFile, window: int | None, model: str | None) -> None:
        if not isinstance(model, str | None):
            raise InvalidInput(f"model must be a model's name, not a {type(model).__name__}")
        self._state = state
        self._given = None if window is None else _checked(window)
        self._named = Model(storable(model)) if model else None
        self._looked_up: dict[str, int] = {"": DEFAULT_WINDOW}
        self._in_use: Model | None = None
        """The model of the last request that was prepared here. Its reply will put it in the state."""

    def set(self, window: int) -> None:
        self._given = _checked(window)
        if self._state.current().windows:
            self._state.update(lambda state: state.windows.clear())

    def use(self, requested: Model | None, last: Model) -> Model:
        """The model of a new request: its own, else the session's, else that of the request before."""
        model = self._named or last
        if requested:
            model = replace(requested, name=storable(requested.name))
        self._in_use = model
        return model

    def last_model(self) -> Model:
        return self._in_use or self._named or self._state.current().model

    def of(self, model: Model, state: State) -> int:
        window = self._nominal(model)
        learned = state.windows.get(model.name)
        if learned is None or learned.nominal != window:
            return window
        for limit in (_stated_for(model, learned), _standing_guess(learned)):
            if limit:
                window = min(window, limit)
        return window

    # Learning

    def accept(self, state: State, model: Model, size: int) -> None:
        learned = self._learned(state, model)
        learned.accepted = max(learned.accepted, size)

    def refuse(self, state: State, model: Model, overflow: Overflow, believed: int) -> None:
        """Learn from the refusal of a request that we took for `believed` tokens."""
        if overflow.in_bytes:
            return
        learned = self._learned(state, model)
        size = overflow.size or believed
        if overflow.limit:
            total = overflow.limit + overflow.output
            learned.stated = min(total, learned.stated or total)
            learned.counts_output = learned.counts_output or overflow.output > 0
            if overflow.output > model.max_output:
                learned.unseen_output = overflow.output
                learned.unseen_output_at = time.time()
        elif size:
            guess = max(int(_GUESS_SHARE * size), learned.accepted, _LEAST_GUESS)
            learned.guessed = min(guess, _standing_guess(learned) or guess)
            learned.guessed_at = time.time()

    # Sizing

    def window(self) -> int:
        return self.of(self.last_model(), self._state.current())

    def granted(self, tool: str) -> int:
        grants = self._state.current().grants
        return grants.get(storable(tool), 0) if grants else 0

    def grant(self, tool: str, max_bytes: int) -> None:
        self._state.update(lambda state: state.grants.update({storable(tool): max_bytes}))

    def is_at_hand(self) -> bool:
        if not self._state.is_loaded:
            return False
        model = self._named or self.last_model()
        return bool(self._given or model.window) or model.name in self._looked_up

    def _nominal(self, model: Model) -> int:
        """What the user named comes before the request's model."""
        model = self._named or model
        window = self._given or model.window or self._looked_up.get(model.name)
        if not window:
            window = self._looked_up[model.name] = window_of(model.name) or DEFAULT_WINDOW
        return window

    def _learned(self, state: State, model: Model) -> LearnedWindow:
        nominal = self._nominal(model)
        learned = state.windows.get(model.name)
        if learned is None or learned.nominal != nominal:
            learned = state.windows[model.name] = LearnedWindow(nominal)
        return learned


def refused_size(overflow: Overflow, believed: int) -> int | None:
    """A better figure than `believed` for the size of a refused request, if the refusal gives one."""
    size = overflow.size
    if not size and overflow.limit and believed <= overflow.limit:
        size = int(overflow.limit / _GUESS_SHARE)
    # Only a request that gets through can undo a correction. An unbounded one, as after a huge attachment
    # that we cannot measure, would leave no room for any.
    return min(size, 2 * believed) if size else None


def _stated_for(model: Model, learned: LearnedWindow) -> int | None:
    """`max_tokens` belongs to its request. That the next one asks for as much, unseen by us, is only a guess."""
    if not learned.stated or not learned.counts_output:
        return learned.stated
    unseen = learned.unseen_output if time.time() - learned.unseen_output_at < _GUESS_SECONDS else 0
    return input_limit(learned.stated, max(model.max_output, unseen))


def _standing_guess(learned: LearnedWindow) -> int | None:
    if learned.guessed and time.time() - learned.guessed_at < _GUESS_SECONDS:
        return learned.guessed
    return None


def _checked(window: object) -> int:
    if type(window) is not int or window <= 0:
        raise InvalidInput(f"window must be a positive whole number of tokens, not {window!r}")
    return window
