"""Thread-safe capture of warnings."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

_MAX_WARNING_CHARACTERS = 300

_thread_state = threading.local()
# One entry per active capture in any thread. Only the first entry changes the warning
# filters, so they are restored when the last capture ends.
_active_captures: list[ExitStack] = []
_capture_lock = threading.Lock()


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Yield a list that receives the warning messages of the calling thread.

    `warnings.catch_warnings` alone is not sufficient: it changes process-wide state,
    which another thread would restore on leaving its own block.
    """
    messages: list[str] = []
    outer_messages = getattr(_thread_state, "messages", None)
    with _capture_lock:
        _active_captures.append(ExitStack())
        if len(_active_captures) == 1:
            _active_captures[0].enter_context(warnings.catch_warnings(action="always"))
            # These are raised by garbage collection, not by a specific replication.
            warnings.simplefilter("ignore", ResourceWarning)
            warnings.showwarning = partial(_dispatch_warning, warnings.showwarning)
    _thread_state.messages = messages
    try:
        yield messages
    finally:
        _thread_state.messages = outer_messages
        with _capture_lock:
            _active_captures.pop().close()


def _dispatch_warning(
    show_warning: Callable[..., None],
    message: Warning | str,
    category: type,
    *args: Any,
    **kwargs: Any,
) -> None:
    """Record a warning if this thread is capturing; otherwise call ``show_warning``."""
    messages = getattr(_thread_state, "messages", None)
    if messages is None:
        show_warning(message, category, *args, **kwargs)
    else:
        messages.append(f"{category.__name__}: {message}"[:_MAX_WARNING_CHARACTERS])
