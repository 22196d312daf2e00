"""A dictionary with a bound."""

from contextlib import suppress
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(dict[K, V]):
    """When full, forgets the entry that was `put` or `use`d longest ago.

    It has no lock, which a fork could leave held. Threads that race at worst miss an entry.
    """

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit

    def use(self, key: K) -> V | None:
        """A slower `get` that keeps the entry, for those that are costly to make again."""
        found = self.get(key)
        return None if found is None else self.put(key, found)

    def put(self, key: K, value: V) -> V:
        self.pop(key, None)
        self[key] = value
        while len(self) > self.limit:
            with suppress(KeyError, RuntimeError):
                del self[next(iter(self))]
        return value
