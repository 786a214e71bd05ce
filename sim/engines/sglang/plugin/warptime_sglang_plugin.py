"""The backend of `sglang serve` that SGLang finds on the path of a folded run."""

from typing import Any

from sglang.cli.serve_backends import ServeBackend, ServeBackendDetection


def _run(request: Any) -> None:
    # Not before now: SGLang passes over a backend that fails to load, and would then start every rank.
    from warptime_sglang_server import serve

    serve(list(request.argv))


def backend() -> Any:
    return ServeBackend(api_version=1, run=_run, detect=lambda _: ServeBackendDetection.MATCH)
