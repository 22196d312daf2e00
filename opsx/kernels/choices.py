"""The parameters of schedules that may be tuned."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from opsx.kernels.job import Call

T = TypeVar("T")


@dataclass
class Choices:
    """Answers a schedule's choices for one group. Options are named by their text."""

    picked: Mapping[str, str] = field(default_factory=dict)
    offered: dict[str, list[str]] = field(default_factory=dict)
    """The options of each choice that was asked, the default first."""

    def __call__(self, name: str, default: T, others: Iterable[T]) -> T:
        """Return `default`, unless tuning picked one of `others`. All must give right results."""
        options = {str(option): option for option in (default, *others)}
        self.offered.setdefault(name, list(options))
        return options.get(self.picked.get(name, ""), default)


@dataclass(frozen=True)
class Tunable:
    """A group's work, which can be written with any choices."""

    key: str
    """Names the work and its sizes, the same in every process."""
    description: str
    emit: Callable[[Choices], Sequence["Call"]]


class Advisor(Protocol):
    def __call__(self, work: Sequence[Tunable]) -> Mapping[str, Mapping[str, str]]:
        """Return the picks, by key, for the work that has better ones than its defaults."""
