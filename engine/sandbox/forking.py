"""The server's end of a template process and of the workers that it forks."""

import asyncio
import itertools
import json
import signal
import socket
import subprocess
from contextlib import suppress
from dataclasses import asdict

from engine.sandbox.launch import Fate, environment, python_command
from engine.sandbox.protocol import FATE, NEVER_FORKED, ORDER, READY, Limits, Order, SandboxError

START_SECONDS = 60
ANSWER_SECONDS = 5
CHUNK_BYTES = 2**16
"""Read at one go. Small enough that validating it does not hold up other requests."""


class TemplateProcess:
    """Starts loading at once, with no event loop, so that the server can do its own loading meanwhile."""

    def __init__(self, limits: Limits) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                python_command("engine.sandbox.template", json.dumps(asdict(limits))),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=environment(),
                cwd="/",
                process_group=0,  # Ctrl-C is for the server, which then lets running programs finish
            )
        self._control.setblocking(False)
        self._serials = itertools.count()
        self._asking = asyncio.Lock()
        self._broken = False

    @property
    def alive(self) -> bool:
        return not self._broken and self._process.poll() is None

    async def ready(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                greeting = await asyncio.get_running_loop().sock_recv(self._control, 1000)
        except (TimeoutError, OSError):
            greeting = b""
        if greeting != READY:
            self._broken = True
            raise SandboxError(greeting.decode(errors="replace").strip() or "the template process did not start")

    def make(self) -> "ForkedWorker":
        ours, theirs = socket.socketpair()
        serial = next(self._serials)
        with theirs:
            self.order(Order.FORK, serial, theirs)
        return ForkedWorker(self, serial, ours)

    def order(self, order: Order, serial: int, channel: socket.socket | None = None) -> None:
        try:
            if channel is None:
                self._control.send(ORDER.pack(order, serial))
            else:
                socket.send_fds(self._control, [ORDER.pack(order, serial)], [channel.fileno()])
        except OSError:  # dead, or so far behind that it must be stuck
            self._broken = True

    async def exit_code(self, serial: int) -> int | None:
        """Of a worker that has fallen silent; None if the template has too."""
        async with self._asking:
            self.order(Order.AUTOPSY, serial)
            with suppress(TimeoutError, OSError):
                async with asyncio.timeout(ANSWER_SECONDS):
                    while self.alive and (data := await asyncio.get_running_loop().sock_recv(self._control, FATE.size)):
                        answered, code = FATE.unpack(data)
                        if answered == serial:  # others answer requests that were abandoned
                            return code
            self._broken = True
            return None

    async def close(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        try:
            await asyncio.to_thread(self._process.wait, 0 if self._broken else ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            await asyncio.to_thread(self._process.wait)
        self._broken = True
        self._control.close()


class ForkedWorker:
    def __init__(self, template: TemplateProcess, serial: int, channel: socket.socket) -> None:
        self._template, self._serial, self._channel = template, serial, channel
        self._unborn = False
        channel.setblocking(False)

    async def send(self, job: bytes) -> None:
        try:
            await asyncio.get_running_loop().sock_sendall(self._channel, job)
        except OSError:
            self._unborn = True

    async def receive(self) -> bytes:
        try:
            return await asyncio.get_running_loop().sock_recv(self._channel, CHUNK_BYTES)
        except OSError:
            return b""

    def demote(self) -> None:
        self._template.order(Order.DEMOTE, self._serial)

    def interrupt(self) -> None:
        self._template.order(Order.INTERRUPT, self._serial)

    async def fate(self) -> Fate:
        code = await self._template.exit_code(self._serial)
        if self._unborn or code in (None, NEVER_FORKED):
            return "lost"
        return "cpu" if code == -signal.SIGXCPU else "crashed"

    def discard(self) -> None:
        self._template.order(Order.KILL, self._serial)
        self._channel.close()
