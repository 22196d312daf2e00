"""Finding the best schedule parameters on the user's own device, and remembering them."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from opsx.core.errors import ArgumentError
from opsx.kernels.choices import Advisor, Tunable
from opsx.kernels.driver import KernelDevice
from opsx.runtime.tuning.store import store_of

DEFAULT_SECONDS = 30.0


class Budget:
    """The seconds of searching that a model or a plan has left, over all that it compiles."""

    def __init__(self, tune: Any = False) -> None:
        if not isinstance(tune, int | float) or not 0 <= tune < math.inf:
            raise ArgumentError(f"tune must be True, False or a number of seconds, not {tune!r}.")
        self.seconds = DEFAULT_SECONDS if tune is True else float(tune)
        self.is_unused = bool(tune)
        """Whether a search is owed, so that kernels from before it will not do."""

    def advisor(self, device: KernelDevice) -> Advisor | None:
        """Return what gives the stored picks, after a search for more if time is left."""
        store, self.is_unused = store_of(device), False
        if self.seconds <= 0:
            return store.picks if store.entries else None

        def advise(work: Sequence[Tunable]) -> Mapping[str, Mapping[str, str]]:
            from opsx.runtime.tuning.search import search

            deadline = time.monotonic() + self.seconds
            try:
                return search(device, store, work, deadline)
            finally:
                self.seconds = deadline - time.monotonic()

        return advise
