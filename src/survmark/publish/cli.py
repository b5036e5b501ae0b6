"""The ``survmark`` command line. It imports nothing slow until a command needs it."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence

from survmark.publish import commands
from survmark.publish.arguments import parser
from survmark.publish.errors import OUT_OF_MEMORY, ChapterError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    # Most of a short command is imports, whose objects the collector would search in vain.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    root = parser()
    options = vars(root.parse_args(arguments))
    otherwise = commands.version if options.pop("version") else root.print_help
    action = getattr(commands, options.pop("command", ""), otherwise)
    show_trace = options.pop("traceback", False)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        action(**options)
    except KeyboardInterrupt:
        print("survmark: stopped.", file=sys.stderr)
        return 130
    except ChapterError as error:
        if show_trace or not error.mendable:
            print(error.trace, file=sys.stderr)
        return _fail(str(error))
    except MemoryError:
        return _fail(OUT_OF_MEMORY)
    except (ValueError, OSError) as error:
        if show_trace:
            raise
        if isinstance(error, OSError) and error.filename:
            return _fail(f"{error.filename}: {error.strerror}.")
        return _fail(str(error))
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _fail(message: str) -> int:
    print("survmark: " + " ".join(message.split()), file=sys.stderr)
    return 1
