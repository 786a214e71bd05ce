"""A new user's first hour, in a Debian root with only git. It needs root, debootstrap and 25 GB of disk."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import ROOT, WARPTIME, Figure, Skipped, engine_folder, equal, words
from manual import commands

# What the root needs of this machine to reach the registries.
NETWORK = ("etc/resolv.conf", "etc/hosts", "usr/local/share/ca-certificates")
ENTER = """
    mount --bind "$0" "$0" && mount -t proc proc "$0/proc" &&
    mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" && chroot "$0" "$@"
"""
ROOT_STEPS = {
    "clone": "update-ca-certificates && git clone file:///srv/warptime.git '/srv/my clone'",
    "./dev demo": "cd '/srv/my clone' && ./dev demo",
    "./dev test": "cd '/srv/my clone' && ./dev test",
    "install three ways, and remove the clone": """
        cd '/srv/my clone' && ./dev package && cmake --install build --prefix '/opt/by cmake'
        mkdir '/opt/by tar' && tar -xf build/packages/*.tar.gz -C '/opt/by tar' --strip-components 1
        apt-get install -y ./build/packages/*.deb
        ln -s "$(./dev engine vllm | tail -n 1)" /opt/vllm
        cd / && rm -rf /srv/* && useradd --create-home --home-dir '/home/a user' user
    """,
}
INSTALL = "apt-get install -y --no-install-recommends"
PREFIXES = ("/opt/by cmake", "/opt/by tar", "/usr")
LOAD = "--model llama-3.2-1b --gpu h100-sxm --workload chat --num-prompts 20 --request-rate 2"
USER_COMMANDS = {
    "bench": f"bench {LOAD} -- --enforce-eager --max-model-len 8192",
    "plan": f"plan {LOAD} --slo ttft:p99:1000 --report plan.html",
}


def make_root(root: Path) -> None:
    if os.geteuid() or not shutil.which("debootstrap"):
        raise Skipped("this needs root and debootstrap")
    command = words("debootstrap --variant=minbase --include=git,ca-certificates bookworm", root)
    subprocess.run(command, stdout=sys.stderr, check=True)
    for name in NETWORK:
        subprocess.run(words("cp -rLT", Path("/", name), root / name), check=True)
    subprocess.run(words("git clone --quiet --bare", ROOT, root / "srv/warptime.git"), check=True)


def status_inside(root: Path, script: str) -> int:
    """Its mounts and processes end with it. The engines go where every user can read them."""
    script = script.replace(" && ", "\n")  # Or `bash -e` would go on after a failure before one.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("WARPTIME_", "CMAKE_"))
    }
    environment |= {"PATH": "/usr/sbin:/usr/bin", "WARPTIME_CACHE": "/opt/cache", "TMPDIR": "/tmp"}
    command = [*words("unshare --mount --pid --kill-child sh -c"), ENTER, str(root), "bash", "-ec", script]
    return subprocess.run(command, env=environment, stdout=sys.stderr).returncode


def clean_debian(scratch: Path) -> Iterator[Figure]:
    root = scratch / "root"
    make_root(root)
    for name, script in ROOT_STEPS.items():
        yield equal(f"{name}: exit status", status_inside(root, script), 0)
    for prefix in PREFIXES:
        for name, arguments in USER_COMMANDS.items():
            script = shlex.quote(f"PATH=/opt/vllm:$PATH '{prefix}/bin/warptime' {arguments}")
            status = status_inside(root, f"su --login user -c {script}")
            yield equal(f"{name} from {prefix}, as a user: exit status", status, 0)


def clean_packages(scratch: Path) -> Iterator[Figure]:
    """Each way to install has only what the manual asks for, and what the ways before it needed."""
    root = scratch / "root"
    make_root(root)
    subprocess.run([ROOT / "dev", "package"], stdout=sys.stderr, check=True)
    shutil.copytree(Path(WARPTIME).parents[1] / "packages", root / "srv/packages")
    (libraries,) = (line for line in commands("installing.md") if line.startswith("sudo apt install"))
    engine = engine_folder("vllm").parent.name.replace("-", "==")
    bench, plan = USER_COMMANDS["bench"], USER_COMMANDS["plan"]
    steps = {
        "the wheel alone": f"""
            update-ca-certificates && apt-get update && {INSTALL} python3-venv
            python3 -m venv /opt/wheel && . /opt/wheel/bin/activate && pip install /srv/packages/*.whl
            warptime {plan} && python -c 'import warptime; assert warptime.gpus()'
        """,
        "the wheel beside vLLM": f"""
            {INSTALL} g++ python3-dev && . /opt/wheel/bin/activate
            pip install uv && git -C /srv/warptime.git show HEAD:sim/engines/vllm/pins.txt >/srv/pins.txt
            uv pip install --no-cache --constraint /srv/pins.txt {engine}
            warptime doctor && warptime {bench}
        """,
        "the .deb": f"{INSTALL} /srv/packages/*.deb && warptime {plan}",
        "pip from a git URL": f"""
            {libraries.replace("sudo apt install", INSTALL)}
            python3 -m venv /opt/git && . /opt/git/bin/activate && pip install git+file:///srv/warptime.git
            /opt/git/bin/warptime {plan} && PATH=$PATH:/opt/wheel/bin /opt/git/bin/warptime doctor
        """,
    }
    for name, script in steps.items():
        yield equal(f"{name}: exit status", status_inside(root, script), 0)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [clean_debian, clean_packages]
