"""How a plugin's exceptions reach recod."""

import sys
import traceback
from pathlib import Path
from time import monotonic

# recod logs only a few lines a second, so a traceback for every call would leave none of them whole.
_SECONDS_BETWEEN_TRACEBACKS = 60

_SDK = Path(__file__).parent
_SCRIPT = Path(sys.argv[0]).absolute()


class Error(Exception):
    """A failure that the plugin expects. Raising it fails the step with its message, and logs no traceback."""


class Reporter:
    """Turns exceptions into the messages of failed steps, and logs their tracebacks."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}  # by the exception's type and place

    def report(self, error: BaseException) -> str:
        """Return the message for an exception. Log its traceback, unless the same line has raised it lately."""
        if isinstance(error, Error):
            return str(error)
        heading = type(error).__name__ + _place_of(error)
        if monotonic() >= self._quiet_until.get(heading, 0):
            self._quiet_until[heading] = monotonic() + _SECONDS_BETWEEN_TRACEBACKS
            sys.stderr.write(_short_traceback(error))
        return f"{heading}: {error}"


def _place_of(error: BaseException) -> str:
    """Return a clause that names the last line that ran in the script, or in a module beside it."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = Path(frame.f_code.co_filename)
        if file.parent == _SCRIPT.parent:
            place = f" at {file.name}:{line}"
    return place


def _short_traceback(error: BaseException) -> str:
    """Format a traceback without the SDK's frames. It also leaves out the carets, which the log would not line up."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if Path(frame.filename).parent != _SDK]
    lines = "".join(summary.format()).splitlines(keepends=True)
    return "".join(line for line in lines if line.strip(" ^~\n"))
