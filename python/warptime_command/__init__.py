"""The `warptime` that pip puts on PATH. It becomes the command, and spares it the imports of the API."""

import os
import signal
import sys


def main() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which the command would inherit.
        signal.signal(number, signal.SIG_DFL)
    packages = os.path.dirname(os.path.dirname(__file__))
    os.execv(os.path.join(packages, "warptime", "bin", "warptime"), ["warptime", *sys.argv[1:]])
