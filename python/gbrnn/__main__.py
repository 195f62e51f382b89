"""The `gbrnn` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's handler would put off Ctrl-C until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(sys.argv))


if __name__ == "__main__":
    main()
