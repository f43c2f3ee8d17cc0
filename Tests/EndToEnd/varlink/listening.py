"""Connects many clients to `bulkhead varlink --listen`, whose tool is at $BULKHEAD."""

import json
import os
import socket
import subprocess
import time
import unittest
from typing import Any

SOCKET = "./listener"


class Listening(unittest.TestCase):
    def start(self, open_files: int) -> None:
        """The gateway has room for half as many clients."""
        command = [os.environ["BULKHEAD"], "varlink", "BulkheadWorkHelper", "--point", "bulkhead.work"]
        self.gateway = subprocess.Popen(
            ["prlimit", f"--nofile={open_files}:", *command, "--listen", SOCKET], stderr=subprocess.DEVNULL
        )
        self.addCleanup(self.gateway.wait)
        self.addCleanup(self.gateway.terminate)
        while self.gateway.poll() is None:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(SOCKET) == 0:
                    return self.assert_served(probe)
            time.sleep(0.01)

    def connect(self) -> socket.socket:
        client = self.enterContext(socket.socket(socket.AF_UNIX))
        client.connect(SOCKET)
        client.settimeout(60)
        return client

    def ask(self, client: socket.socket, count: int) -> None:
        client.sendall(json.dumps({"method": "bulkhead.work.Zeros", "parameters": {"count": count}}).encode() + b"\0")

    def answer(self, client: socket.socket) -> Any:
        reply = b""
        while not reply.endswith(b"\0") and (piece := client.recv(1 << 20)):
            reply += piece
        return json.loads(reply[:-1])

    def assert_served(self, client: socket.socket) -> None:
        self.ask(client, 3)
        self.assertEqual(self.answer(client), {"parameters": {"result": "AAAA"}})

    def test_a_client_that_has_gone_leaves_no_stack(self) -> None:
        def mappings_after(clients: int) -> int:
            for _ in range(clients):
                with self.connect() as client:
                    self.assert_served(client)
            with open(f"/proc/{self.gateway.pid}/maps") as maps:
                return len(maps.readlines())

        self.start(1024)
        before = mappings_after(20)
        self.assertLess(mappings_after(300) - before, 150)

    def test_idle_clients_keep_their_places_while_there_is_room(self) -> None:
        self.start(1024)
        idle = [self.connect() for _ in range(400)]
        self.assert_served(self.connect())
        self.assert_served(idle[0])

    def test_the_longest_idle_makes_way(self) -> None:
        self.start(128)
        regular, silent, halfway = self.connect(), self.connect(), self.connect()
        halfway.sendall(b'{"method"')
        for _ in range(300):
            self.assert_served(self.connect())
            self.assert_served(regular)
        self.assertEqual([silent.recv(1), halfway.recv(1)], [b"", b""])

    def test_no_call_makes_way(self) -> None:
        self.start(128)
        busy = []
        for _ in range(64):
            busy.append(self.connect())
            # The answer is more than the socket holds, so the call lasts until the client reads.
            self.ask(busy[-1], 450_000)
            busy[-1].recv(1, socket.MSG_PEEK)
        self.assertEqual(self.answer(self.connect())["parameters"]["code"], "overloaded")
        for client in busy:
            self.assertEqual(len(self.answer(client)["parameters"]["result"]), 600_000)
        self.assert_served(self.connect())


unittest.main()
