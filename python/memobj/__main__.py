"""The memobj tool, as `python -m memobj` and as the command that pip installs."""

import os
import signal
import sys

from . import _core


def main() -> int:
    # Python takes over these signals, and the tool expects them as a C program has them.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_tool(*(bytearray(os.fsencode(word)) for word in sys.argv))


if __name__ == "__main__":
    sys.exit(main())
