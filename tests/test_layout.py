"""Rules of docs/architecture.md that no compiler checks."""

import re

from conftest import ROOT


def test_the_core_names_no_engine():
    sources = [
        path for folder in ("sim/clock", "sim/device", "model") for path in (ROOT / folder).rglob("*.[ch]")
    ]
    named = [path.name for path in sources if re.search(r"vllm|sglang|llama[._]?cpp", path.read_text(), re.I)]
    assert len(sources) > 50 and named == []
