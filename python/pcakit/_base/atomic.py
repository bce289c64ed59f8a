"""Replacing an attribute from many threads, without losing any thread's change."""

import os
import threading
from collections.abc import Callable
from typing import Any

# It is held only to compare and assign, so one lock serves all objects, and they stay picklable.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def update_atomically(owner: object, name: str, change: Callable[[Any], Any]) -> None:
    """Set an attribute to `change` of its value, starting again if another thread set it first."""
    while True:
        old = getattr(owner, name)
        new = change(old)
        with _lock:
            if getattr(owner, name) is old:
                setattr(owner, name, new)
                return
