"""The commands that the manual's guides print."""

import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, WARPTIME

GUIDES = ("trying-a-config.md", "planning-capacity.md", "pricing-a-purchase.md", "sweeps.md")


def commands(page: str) -> list[str]:
    blocks = re.findall(r"^```\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)
    return [line for block in blocks for line in block.replace("\\\n", "").splitlines()]


def needs_engine(command: str) -> bool:
    return command.startswith("warptime bench") or "--confirm" in command


def status_of(command: str, folder: Path) -> int:
    environment = os.environ | {"PATH": f"{Path(WARPTIME).parent}:{os.environ['PATH']}"}
    return subprocess.run(command, shell=True, cwd=folder, env=environment).returncode
