"""uvloop and ZeroMQ, joined as an engine's front end and core are. Prints the seconds that each part took."""

import asyncio
import json
import multiprocessing
import sys
import time

import uvloop
import zmq
import zmq.asyncio

STEPS = 1000
STEP_S = 0.5


def core(address):
    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.connect(address)
        while socket.recv() != b"stop":
            time.sleep(STEP_S)
            socket.send_json(time.monotonic())


def timeouts():
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        start = time.monotonic()
        for _ in range(100):
            assert not socket.poll(100)
        return time.monotonic() - start


async def front_end(address):
    with zmq.asyncio.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.bind(address)
        start = time.monotonic()
        await asyncio.sleep(3600)
        slept = time.monotonic() - start
        delays = []
        for _ in range(STEPS):
            await socket.send(b"step")
            sent = await asyncio.wait_for(socket.recv_json(), 2 * STEP_S)
            delays.append(time.monotonic() - sent)
        await socket.send(b"stop")
        return {"sleep": slept, "steps": time.monotonic() - start - slept, "least_delay": min(delays)}


if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=core, args=(sys.argv[1],))
    worker.start()
    times = uvloop.run(front_end(sys.argv[1]))
    worker.join()
    print(json.dumps({**times, "timeouts": timeouts()}))
