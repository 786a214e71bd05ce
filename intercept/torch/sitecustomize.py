"""Loads warptime's PyTorch bridge once `import torch` has finished, and its other hooks likewise.

Every Python process of a run imports this as it starts, so it imports almost nothing itself.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType
    from typing import Any


class _ThenHook:
    """Stands in for a package's loader until the import begins."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _AFTER_IMPORT[module.__name__](module)


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _AFTER_IMPORT:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _ThenHook(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def _run(spec: Any) -> Any:
    from importlib.util import module_from_spec

    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _own(name: str) -> Any:
    """A program may have taken this folder off its path."""
    return sys.modules.get(name) or _run(PathFinder.find_spec(name, [_FOLDER]))


def _hook(name: str) -> Any:
    _own("warptime_core")
    return _own(name)


def _after_torch(torch: Any) -> None:
    if getattr(getattr(torch, "version", None), "cuda", None):
        _hook("warptime_bridge").load(torch)
        _hook("warptime_callers").load()


def _set_on_import(settings: str) -> None:
    """Each of them is PACKAGE:NAME=VALUE."""
    variables: dict[str, dict[str, str]] = {}
    for setting in settings.split():
        package, _, assignment = setting.partition(":")
        name, _, value = assignment.partition("=")
        if name and package not in _AFTER_IMPORT:
            variables.setdefault(package, {})[name] = value
    _AFTER_IMPORT.update(
        dict.fromkeys(variables, lambda module: os.environ.update(variables[module.__name__]))
    )


def _run_hidden_sitecustomize() -> None:
    """Python imports only the first sitecustomize on its path, and that is now this one."""
    folders = [os.path.abspath(folder) for folder in sys.path]
    later = folders[folders.index(_FOLDER) + 1 :] if _FOLDER in folders else []
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in later if folder != _FOLDER])
    if spec is not None and spec.loader is not None:
        _run(spec)


_FOLDER = os.path.dirname(os.path.abspath(__file__))
_AFTER_IMPORT: dict[str, Callable[[Any], None]] = {
    "torch": _after_torch,
    "triton": lambda triton: _hook("warptime_triton").load(triton),
    "tilelang.contrib.nvcc": lambda nvcc: _hook("warptime_tilelang").spare_nvcc(nvcc),
    "tilelang.jit": lambda jit: _hook("warptime_tilelang").outline_kernels(jit),
    "cutlass.base_dsl.env_manager": lambda module: _hook("warptime_cute").choose_runtime(module),
    "cutlass.base_dsl.dsl": lambda module: _hook("warptime_cute").outline_kernels(module),
    "cutlass.base_dsl.compiler": lambda module: _hook("warptime_cute").untime_compiles(module),
}
if "WARPTIME_DEVICE" in os.environ:
    sys.meta_path.insert(0, _Finder)
    if os.environ.get("WARPTIME_SHARED_RUNTIME"):
        _AFTER_IMPORT["cuda.bindings.cyruntime"] = lambda module: _own("warptime_bindings").share_runtime(
            module
        )
    _set_on_import(os.environ.get("WARPTIME_SET_ON_IMPORT", ""))
    if "libwarptime-count.so" in os.environ.get("LD_PRELOAD", ""):
        import ctypes

        ctypes.PyDLL(None).wt_count_python()
    if "WARPTIME_QUICK_START" in os.environ:
        _run(PathFinder.find_spec("warptime_start", [_FOLDER])).begin()
    # Importing one of these fails as if it were not installed, so a program takes its own fallback.
    for _name in os.environ.get("WARPTIME_HIDDEN_PACKAGES", "").split():
        sys.modules[_name] = None  # type: ignore[assignment]
_run_hidden_sitecustomize()
