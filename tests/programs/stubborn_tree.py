"""Makes shared memory and a daemon that ignores polite signals, prints what it made, and waits for input."""

import json
import multiprocessing
import os
import signal
import sys
from multiprocessing import shared_memory

memory = shared_memory.SharedMemory(create=True, size=4096)
lock = multiprocessing.get_context("spawn").Lock()
reader, writer = os.pipe()
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        os.write(writer, str(os.getpid()).encode())
        while True:
            signal.pause()
    os._exit(0)

processes = [f"/proc/{os.getpid()}", f"/proc/{os.read(reader, 32).decode()}"]
signal.signal(signal.SIGINT, signal.SIG_DFL)
print(
    json.dumps([*processes, f"/dev/shm/{memory.name}", f"/dev/shm/sem.{lock._semlock.name[1:]}"]), flush=True
)
sys.stdin.readline()
os._exit(7)
