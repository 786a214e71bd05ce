"""Several processes wait out an hour in every way that Python offers, and report when each wait ends.

Prints a JSON list of [name, seconds since the start], in the order in which the reports arrived.
"""

import asyncio
import json
import multiprocessing
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time

MINUTE = 60


class Log:
    def __init__(self, reports):
        self.reports = reports
        self.start = time.monotonic()

    def __call__(self, name):
        self.reports.put((name, time.monotonic() - self.start))

    def until(self, minutes):
        return self.start + minutes * MINUTE - time.monotonic()


def threads(log):
    event, items = threading.Event(), queue.Queue()
    assert not event.wait(log.until(2))
    log("event timed out")
    threading.Timer(log.until(12), event.set).start()
    assert event.wait(2 * 60 * MINUTE)
    log("event set")
    threading.Timer(log.until(22), items.put, ["item"]).start()
    assert items.get() == "item"
    log("item got")


def processes(log, event, items):
    assert not event.wait(log.until(4))
    log("shared event timed out")
    assert event.wait()
    log("shared event set")
    assert items.get(timeout=60 * MINUTE) == "item"
    log("shared item got")


def server(log, listener):
    async def answer(reader, writer):
        await reader.readline()
        log("request read")
        await asyncio.sleep(log.until(40))
        writer.write(b"answer\n")

    async def serve():
        await asyncio.start_server(answer, sock=listener)
        try:
            await asyncio.wait_for(asyncio.Event().wait(), log.until(50))
        except asyncio.TimeoutError:
            log("server timed out")

    asyncio.run(serve())


def client(log, address):
    with socket.create_connection(address) as connection:
        assert select.select([connection], [], [], log.until(6)) == ([], [], [])
        log("select timed out")
        time.sleep(log.until(30))
        connection.sendall(b"request\n")
        connection.settimeout(log.until(35))
        try:
            connection.recv(100)
        except TimeoutError:
            log("socket timed out")
        connection.settimeout(None)
        assert connection.recv(100) == b"answer\n"
        log("answer read")


def children(log):
    subprocess.run(["sleep", str(log.until(8))], check=True)
    log("child ended")
    try:
        subprocess.run(["sleep", "10000"], timeout=log.until(18), capture_output=True)
    except subprocess.TimeoutExpired:
        log("child killed")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, log.until(55))
    try:
        time.sleep(10000)
    except KeyboardInterrupt:
        log("alarm rang")


def main():
    context = multiprocessing.get_context(sys.argv[1])
    log, event, items = Log(context.SimpleQueue()), context.Event(), context.Queue()
    listener = socket.create_server(("127.0.0.1", 0))
    jobs = [
        (threads,),
        (processes, event, items),
        (server, listener),
        (client, listener.getsockname()),
        (children,),
    ]
    workers = [context.Process(target=job, args=(log, *arguments)) for job, *arguments in jobs]
    for worker in workers:
        worker.start()
    time.sleep(log.until(15))
    event.set()
    time.sleep(log.until(25))
    items.put("item")
    time.sleep(log.until(60))
    log("hour over")
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
    reports = []
    while not log.reports.empty():
        reports.append(log.reports.get())
    print(json.dumps(reports))


if __name__ == "__main__":
    main()
