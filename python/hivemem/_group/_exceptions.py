"""One rank's exceptions, in the forms in which they reach the others."""

import pickle
import traceback


def summary(error: BaseException) -> str:
    """The line with which a traceback ends."""
    return traceback.format_exception_only(error)[0].strip()


def portable(error: BaseException) -> BaseException:
    """The exception if it survives pickling, and otherwise one with its text."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:  # noqa: BLE001
        return RuntimeError(summary(error))
    return error
