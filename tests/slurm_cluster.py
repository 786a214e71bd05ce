"""A real Slurm of one node on loopback, which keeps all its files in one folder."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

PATH = f"{os.environ['PATH']}:/usr/sbin"
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)
    return value


@contextlib.contextmanager
def cluster():
    """Yields the path for SLURM_CONF."""
    if not all(shutil.which(name, path=PATH) for name in ("munged", "slurmctld", "slurmd", "sbatch")):
        pytest.skip("Slurm is not installed")
    host = socket.gethostname()
    # Slurm 22 can only be told to listen on the address of the host's name.
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip("this host's name is not a loopback address")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            ports = [one.getsockname()[1], two.getsockname()[1]]
        settings = SETTINGS.format(
            host=host.partition(".")[0], ports=ports, user=getpass.getuser(), folder=folder
        )
        (folder / "slurm.conf").write_text(settings.replace("127.0.0.1", socket.gethostbyname(host)))
        (folder / "munge.key").write_bytes(os.urandom(128))
        environment = os.environ | {"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, env=environment))
            stack.callback(daemon.terminate)

        def ask(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{o}={folder}/munge.{e}" for o, e in files.items()))
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle\n")
        try:
            yield environment["SLURM_CONF"]
        finally:
            ask("scancel", "--me")
            wait_for(lambda: not ask("squeue", "--noheader"))
