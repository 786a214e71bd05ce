"""Builds the C++ bridge for the installed PyTorch, once, and loads it.

PyTorch's C++ interface changes between releases, so the bridge ships as source.
`python warptime_bridge.py --compile-flags` prints the compiler's flags, one per line.
"""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from warptime_core import cache_folder

FOLDER = Path(__file__).resolve().parent
PRIVATE = FOLDER.parent
# An installation keeps the sources in a folder laid out like the repository.
SOURCE_ROOT = PRIVATE.parent if (FOLDER / "bridge.cpp").exists() else PRIVATE / "bridge"
LANGUAGE_FLAGS = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra"]
# Named by soname alone, with no run path: all are loaded before the bridge is.
LIBRARIES = ["-ltorch_cpu", "-lc10", "-lwarptime-device", "-lwarptime-clock"]
RUN_VARIABLES = ("LD_PRELOAD", "LD_AUDIT", "WARPTIME_CLOCK", "WARPTIME_DEVICE")
ERROR_LINES = 20


class BridgeError(Exception):
    pass


def compile_flags(torch_folder: Path) -> list[str]:
    return [*LANGUAGE_FLAGS, f"-I{SOURCE_ROOT}", "-isystem", str(torch_folder / "include")]


def abi_flag(torch: Any) -> str:
    return f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"


def library_path(torch: Any) -> Path:
    """Names the library after all that goes into it, but not after where warptime or PyTorch lies."""
    facts = [torch.__version__, torch.version.git_version, os.uname().machine, abi_flag(torch)]
    digest = hashlib.sha256(repr([*facts, *LANGUAGE_FLAGS, *LIBRARIES]).encode())
    for source in sorted(SOURCE_ROOT.rglob("*.*")):
        digest.update(source.read_bytes())
    return cache_folder() / "bridge" / digest.hexdigest()[:16] / "libwarptime-bridge.so"


def digest_of(library: Path) -> bytes:
    return hashlib.sha256(library.read_bytes()).hexdigest().encode()


def is_intact(library: Path) -> bool:
    """Loading one that was cut short would crash the program."""
    try:
        return library.with_name("sha256").read_bytes() == digest_of(library)
    except FileNotFoundError:
        return False


def compile_library(torch: Any, library: Path) -> None:
    compiler = shutil.which("g++")
    if compiler is None:
        raise BridgeError("g++ is not on the PATH; install it (on Debian or Ubuntu: apt-get install g++)")
    print(
        f"warptime: compiling the bridge for PyTorch {torch.__version__} (once; about 15 s)",
        file=sys.stderr,
        flush=True,
    )
    torch_folder = Path(torch.__file__).parent
    partial = library.with_suffix(".partial")
    source = SOURCE_ROOT / "intercept" / "torch" / "bridge.cpp"
    command = [compiler, *compile_flags(torch_folder), abi_flag(torch), "-shared", str(source)]
    command += ["-o", str(partial), f"-L{torch_folder / 'lib'}", f"-L{PRIVATE}", *LIBRARIES]
    outside = {name: value for name, value in os.environ.items() if name not in RUN_VARIABLES}
    log = library.with_name("compile.log")
    with log.open("w") as output:
        status = subprocess.call(command, env=outside, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    if status != 0:
        print(*log.read_text(errors="replace").splitlines()[-ERROR_LINES:], sep="\n", file=sys.stderr)
        raise BridgeError(f"g++ failed with status {status}; its output is in {log}")
    partial.replace(library)
    library.with_name("sha256").write_bytes(digest_of(library))


def build(torch: Any, library: Path) -> None:
    """The first process to come compiles, and the others wait for it."""
    library.parent.mkdir(parents=True, exist_ok=True)
    with library.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_intact(library):
            compile_library(torch, library)


def install(torch: Any) -> None:
    library = library_path(torch)
    if not is_intact(library):
        build(torch, library)
    # PyDLL keeps the GIL, which the dispatcher may need for kernels that are written in Python.
    hook = ctypes.PyDLL(str(library)).wt_bridge_install
    hook.restype = ctypes.c_char_p
    if failure := hook():
        raise BridgeError(failure.decode(errors="replace"))


def load(torch: Any) -> None:
    """Hooks `torch`, or stops the run: without the bridge, integers on the device would be stale memory."""
    core = None
    try:
        clock = ctypes.CDLL(str(PRIVATE / "libwarptime-clock.so"))
        core = ctypes.CDLL(str(PRIVATE / "libwarptime-device.so"))
        clock.wt_clock_hold_begin()
        try:
            install(torch)
        finally:
            clock.wt_clock_hold_end()
    except Exception as error:
        sentence = f"the bridge for PyTorch {torch.__version__} could not be loaded: {error}"
        if core is None:
            print(f"warptime: {sentence}", file=sys.stderr, flush=True)
        else:
            core.wt_control_fatal(sentence.encode(errors="replace"))
        os._exit(1)


def main() -> None:
    if sys.argv[1:] != ["--compile-flags"]:
        sys.exit("usage: warptime_bridge.py --compile-flags")
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(f"PyTorch is not installed for {sys.executable}")
    print(*compile_flags(Path(spec.origin).parent), sep="\n")


if __name__ == "__main__":
    main()
