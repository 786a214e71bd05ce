"""Tells the core the arguments of the Triton kernels that it prices from their shapes.

A launch does not carry them: Triton compiles constants, and integers that equal 1, into the kernel, and a
tensor arrives as a bare pointer. Triton's listener reports each kernel that is compiled or taken from its
cache, and the few that a kernel family asks for then get a pre-run hook.

With WARPTIME_UNTIMED_COMPILES set, it also stops the thread's time while Triton compiles, and has the
slowest of those kernels compiled as outlines, with no body.
"""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import os
import threading
from typing import Any

from warptime_core import UNTIMED_COMPILES, announce, core_says, library


class ThreadState(threading.local):
    compiling = False


_thread = ThreadState()


class Describer:
    """A kernel's pre-run hook. It holds only plain values, as Inductor may pickle the kernel."""

    def __init__(self, op: bytes, kernel: Any) -> None:
        self.op = op
        self.names = list(kernel.arg_names)
        self.defaults = {p.name: p.default for p in kernel.params if isinstance(p.default, (int, float))}

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        library("clock").wt_clock_own_begin()
        try:
            announce(self.op, self.defaults | dict(zip(self.names, args, strict=False)) | kwargs)
        finally:
            library("clock").wt_clock_own_end()


def describe_launch_in_progress(kernel: Any, describer: Describer) -> None:
    """A kernel is first compiled inside a launch, whose pre-run hooks have already run."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not type(kernel).run.__code__:
        frame = frame.f_back
    if frame is not None:
        call = inspect.getargvalues(frame)
        if call.varargs and call.keywords:
            describer(*call.locals[call.varargs], **call.locals[call.keywords])


@functools.cache
def outline_source() -> type:
    from triton.compiler import ASTSource

    class OutlineSource(ASTSource):  # type: ignore[misc]
        def hash(self) -> str:
            return f"{super().hash()}-outline"

        def make_ir(self, *args: Any, **kwargs: Any) -> Any:
            tree = self.fn.parse()
            tree.body[0].body = [ast.copy_location(ast.Pass(), tree.body[0])]
            source = copy.copy(self)
            source.fn = copy.copy(self.fn)
            source.fn.parse = lambda: tree
            return ASTSource.make_ir(source, *args, **kwargs)

    return OutlineSource


def before_compile(*, fn: Any, is_manual_warmup: bool, **_: Any) -> None:
    if core_says("wt_outline_is_wanted", fn.jit_function.__name__):
        fn.jit_function.ASTSource = outline_source()
    # A warm-up may compile on another thread, where the listener could not end this one's hold.
    if not is_manual_warmup and not _thread.compiling:
        _thread.compiling = True
        library("clock").wt_clock_hold_begin()


def is_wanted(kernel_name: str) -> bool:
    return core_says("wt_bracket_is_wanted", f"triton::{kernel_name}")


def spare_tuning(autotuner: Any) -> None:
    """All variants of a kernel that is priced from its shapes take as long, so only one is compiled."""
    prune = autotuner.prune_configs

    def prune_configs(self: Any, kwargs: dict[str, Any]) -> Any:
        configs = prune(self, kwargs)
        return configs[:1] if is_wanted(self.base_fn.__name__) else configs

    autotuner.prune_configs = prune_configs


def after_compile(*, src: Any, **_: Any) -> None:
    if _thread.compiling:
        _thread.compiling = False
        library("clock").wt_clock_hold_end()
    kernel = getattr(src, "fn", None)
    hooks = getattr(kernel, "pre_run_hooks", None)
    if hooks is None or any(isinstance(hook, Describer) for hook in hooks):
        return
    if is_wanted(src.name):
        describer = Describer(f"triton::{src.name}".encode(), kernel)
        src.fn.add_pre_run_hook(describer)
        describe_launch_in_progress(kernel, describer)


def keep_tuning_apart(triton: Any) -> None:
    """GPUs of one architecture share Triton's cache, in which its autotuner also stores its timings."""
    gpu = os.environ.get("WARPTIME_TUNED_FOR", "")

    def own_name(name: str) -> str:
        return f"{gpu}.{name}" if name.endswith(".autotune.json") else name

    class Cache(triton.runtime.cache.FileCacheManager):  # type: ignore[misc]
        def get_file(self, filename: str) -> Any:
            return super().get_file(own_name(filename))

        def put(self, data: Any, filename: str, binary: bool = True) -> Any:
            return super().put(data, own_name(filename), binary)

    triton.knobs.cache.manager_class = Cache


def load(triton: Any) -> None:
    """With a Triton that has no listener, those kernels count as unknown."""
    compilation = getattr(getattr(triton, "knobs", None), "compilation", None)
    if compilation is not None and getattr(compilation, "listener", False) is None:
        compilation.listener = after_compile
        keep_tuning_apart(triton)
        spare_tuning(triton.runtime.Autotuner)
        if UNTIMED_COMPILES:
            triton.knobs.runtime.jit_cache_hook = before_compile
