"""The part of NIXL's Python API with which an engine reads another's KV cache.

Nothing is copied, as the values of a virtual GPU's cache mean nothing. A transfer takes the time of its bytes
on the link that WARPTIME_KV_LINK describes, once the ports at both of its ends are free. An agent is a file
that starts with the time at which its port is free, and to which other agents append their notifications.
"""

from __future__ import annotations

import heapq
import os
import struct
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import numpy  # type: ignore[import-not-found, unused-ignore]

LATENCY_NS, BYTES_PER_NS = map(float, os.environ["WARPTIME_KV_LINK"].split(","))
PORT = struct.Struct("q")
# When it arrives, and the lengths of its sender's name and of its message.
NOTIFICATION = struct.Struct("qII")


class nixl_agent_config:
    def __init__(self, **choices: object) -> None:
        vars(self).update(choices)


class _Peer:
    def __init__(self, name: str, flags: int = 0) -> None:
        path = os.path.join(tempfile.gettempdir(), f"nixl-{name}")
        self.file = os.open(path, os.O_RDWR | flags, 0o600)
        self.inbox = os.open(path, os.O_WRONLY | os.O_APPEND)

    @property
    def free_ns(self) -> int:
        return int(PORT.unpack(os.pread(self.file, PORT.size, 0))[0])

    @free_ns.setter
    def free_ns(self, ns: int) -> None:
        os.pwrite(self.file, PORT.pack(ns), 0)

    def notify(self, sender: str, message: bytes, at_ns: int) -> None:
        name = sender.encode()
        os.write(self.inbox, NOTIFICATION.pack(at_ns, len(name), len(message)) + name + message)


class _Descriptors:
    """Rows of address, length and device, or of those, a stride and a count of descriptors."""

    def __init__(self, agent: str, rows: Any) -> None:
        table = numpy.asarray(rows, dtype=numpy.int64)
        self.agent, self.lengths = agent, table[:, 1]
        self.ends = numpy.cumsum(table[:, 4] if table.shape[1] == 5 else numpy.ones(len(table), numpy.int64))

    def bytes_of(self, indices: Any) -> int:
        return int(self.lengths[numpy.searchsorted(self.ends, indices, side="right")].sum())


@dataclass
class _Transfer:
    """It is its own telemetry, whose names and microseconds are NIXL's."""

    peer: _Peer
    message: bytes
    totalBytes: int
    descCount: int
    end_ns: int = 0
    xferDuration: int = 0
    postDuration: int = 0


class nixl_agent:
    def __init__(self, agent_name: str, nixl_conf: nixl_agent_config | None = None) -> None:
        self.name = agent_name
        self._own = _Peer(agent_name, os.O_CREAT | os.O_EXCL)
        self._own.free_ns = 0
        self._peers: dict[str, _Peer] = {}
        self._read_bytes = PORT.size
        self._arriving: list[tuple[int, str, bytes]] = []

    def get_agent_metadata(self) -> bytes:
        return self.name.encode()

    def add_remote_agent(self, metadata: bytes) -> str:
        name = metadata.decode()
        if name not in self._peers:
            self._peers[name] = _Peer(name)
        return name

    def check_remote_metadata(self, agent: str) -> bool:
        return agent in self._peers

    def get_reg_descs(self, descs: Any, mem_type: str | None = None) -> Any:
        return descs

    def prep_xfer_dlist(self, agent_name: str, xfer_list: Any, mem_type: str | None = None) -> _Descriptors:
        if mem_type == "DRAM":
            raise NotImplementedError("warptime does not price KV caches that are sent from host memory")
        return _Descriptors(agent_name, xfer_list)

    def make_prepped_xfer(
        self,
        operation: str,
        local_xfer_side: _Descriptors,
        local_indices: Any,
        remote_xfer_side: _Descriptors,
        remote_indices: Any,
        notif_msg: bytes = b"",
    ) -> _Transfer:
        size = local_xfer_side.bytes_of(local_indices)
        if size != remote_xfer_side.bytes_of(remote_indices):
            raise ValueError(f"the two sides of a {operation} have different sizes")
        return _Transfer(self._peers[remote_xfer_side.agent], notif_msg, size, len(local_indices))

    def transfer(self, handle: _Transfer) -> str:
        now_ns = time.monotonic_ns()
        sent_ns = max(now_ns, self._own.free_ns, handle.peer.free_ns) + int(handle.totalBytes / BYTES_PER_NS)
        self._own.free_ns = handle.peer.free_ns = sent_ns
        handle.end_ns = sent_ns + int(LATENCY_NS)
        handle.xferDuration = (handle.end_ns - now_ns) // 1000
        if handle.message:
            handle.peer.notify(self.name, handle.message, handle.end_ns)
        return "PROC"

    def check_xfer_state(self, handle: _Transfer) -> str:
        return "DONE" if time.monotonic_ns() >= handle.end_ns else "PROC"

    def get_xfer_telemetry(self, handle: _Transfer) -> _Transfer:
        return handle

    def send_notif(self, remote_agent_name: str, notif_msg: bytes) -> None:
        self._peers[remote_agent_name].notify(self.name, notif_msg, time.monotonic_ns() + int(LATENCY_NS))

    def _read_inbox(self) -> None:
        while len(head := os.pread(self._own.file, NOTIFICATION.size, self._read_bytes)) == NOTIFICATION.size:
            at_ns, name_bytes, message_bytes = NOTIFICATION.unpack(head)
            body = os.pread(self._own.file, name_bytes + message_bytes, self._read_bytes + len(head))
            if len(body) < name_bytes + message_bytes:
                return
            self._read_bytes += len(head) + len(body)
            heapq.heappush(self._arriving, (at_ns, body[:name_bytes].decode(), body[name_bytes:]))

    def get_new_notifs(self) -> dict[str, list[bytes]]:
        self._read_inbox()
        arrived: dict[str, list[bytes]] = {}
        while self._arriving and self._arriving[0][0] <= time.monotonic_ns():
            _, sender, message = heapq.heappop(self._arriving)
            arrived.setdefault(sender, []).append(message)
        return arrived

    def _needs_nothing(self, *arguments: object, **keywords: object) -> None:
        """There is no backend, and no memory or handle is held."""

    create_backend = register_memory = deregister_memory = remove_remote_agent = _needs_nothing
    release_xfer_handle = release_dlist_handle = _needs_nothing
