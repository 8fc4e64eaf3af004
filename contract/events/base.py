"""The base class of events, and the type of their handlers."""

from abc import ABC, abstractmethod
from collections.abc import Callable


class Event(ABC):
    """Base class of all progress events."""

    @abstractmethod
    def __str__(self) -> str:
        """Return the message to display for this event."""


type EventHandler = Callable[[Event], None]
"""A callback that receives events. It may be called from a worker thread."""


def ignore_event(event: Event) -> None:
    """Discard `event`. This is the default `EventHandler`."""
