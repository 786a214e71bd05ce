"""Lets NVIDIA's CuTe DSL run on a virtual GPU.

Its compiled code reaches CUDA through the library that CUTE_DSL_LIBS names, and its own has a statically
linked CUDA runtime. The package also has those functions as an archive, for programs that bring their own
runtime. That is linked here with the shared one, and the original supplies what the archive lacks.

A server compiles its kernels anew at each start. Those that are priced from their shapes are compiled as
outlines, with no body, under a name that tells the core where they are from.
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from warptime_core import PRIVATE, UNTIMED_COMPILES, cache_folder, core_says, time_held

RUNTIME, ARCHIVE = "libcute_dsl_runtime.so", "libcuda_dialect_runtime_static.a"


def link(original: Path, library: Path) -> None:
    partial = library.with_suffix(f".{os.getpid()}")
    library.parent.mkdir(parents=True, exist_ok=True)
    command = ["g++", "-shared", "-o", str(partial), "-Wl,-Bsymbolic,--no-as-needed"]
    command += ["-Wl,--whole-archive", str(original.with_name(ARCHIVE)), "-Wl,--no-whole-archive"]
    command += [str(PRIVATE / "libcudart.so.13"), str(original)]
    command += ["-Xlinker", f"-rpath={original.parent}"]
    with time_held():
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    partial.replace(library)


def choose_runtime(env_manager: Any) -> None:
    """With a release that has no archive, the run names the static runtime, as it does any other."""
    folders = [
        above / below for above in Path(env_manager.__file__).parents[:5] for below in ("cu13/lib", "lib")
    ]
    archive = next((folder / ARCHIVE for folder in folders if (folder / ARCHIVE).exists()), None)
    if archive is not None:
        digest = hashlib.sha256(bytes(archive) + archive.read_bytes())
        library = cache_folder() / "cute" / digest.hexdigest()[:16] / RUNTIME
        if not library.exists():
            link(archive.with_name(RUNTIME), library)
        os.environ["CUTE_DSL_LIBS"] = str(library)


def outline(kernel: Any) -> Any:
    @functools.wraps(kernel)
    def empty(*_: Any, **__: Any) -> None:
        pass

    return empty


def outline_kernels(dsl: Any) -> None:
    """With a release that names its kernels otherwise, they are compiled whole and count as unknown."""
    if not hasattr(dsl, "_NameOptions"):
        return
    make_launcher = dsl.BaseDSL.kernel_launcher

    def kernel_launcher(self: Any, *kernels: Any, **options: Any) -> Any:
        def launcher(kernel: Any) -> Any:
            name = re.sub(r"\W", "_", f"outline_{kernel.__module__}_{kernel.__qualname__}")
            if not core_says("wt_outline_is_wanted", name):
                return make_launcher(self, **options)(kernel)
            naming = dsl._NameOptions(name, remove_cutlass_symbol=True, keep_mangled_name=False)
            return make_launcher(self, **options | {"_name_options": naming})(outline(kernel))

        return launcher(*kernels) if kernels else launcher

    dsl.BaseDSL.kernel_launcher = kernel_launcher


def untime_compiles(compiler: Any) -> None:
    if UNTIMED_COMPILES:
        compiler.CompileCallable.__call__ = time_held()(compiler.CompileCallable.__call__)
