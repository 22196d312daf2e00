"""A dictionary with a bound."""

import threading
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(dict[K, V]):
    """Forgets its oldest entry when it is full. Reading is a plain look-up, with no lock."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit
        self._lock = threading.Lock()

    def put(self, key: K, value: V) -> V:
        with self._lock:
            self[key] = value
            if len(self) > self.limit:
                del self[next(iter(self))]
        return value
