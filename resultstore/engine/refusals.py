"""What a model's server has refused, of the things that we add to a request."""

import time
from typing import Literal

from .state import State, StateFile, storable

Addition = Literal["tools", "top_marker"]

_TRUSTED_SECONDS = 3600  # the server may be set up anew, and finding out costs one refused request


class Refusals:
    def __init__(self, state: StateFile) -> None:
        self._state = state

    def has(self, model: str, addition: Addition) -> bool:
        of_model = self._state.current().refusals.get(storable(model), {})
        age = time.time() - of_model.get(addition, 0)
        return abs(age) < _TRUSTED_SECONDS  # another worker's clock may be ahead

    def add(self, model: str, addition: Addition) -> None:
        def change(state: State) -> None:
            of_model = state.refusals.setdefault(storable(model), {})
            of_model[addition] = time.time()

        self._state.update(change)
