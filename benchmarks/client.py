"""A bare HTTP client, so that the load generator takes little of the processor it shares with the server."""

import asyncio
import gzip
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit


class Answer(NamedTuple):
    status: int
    seconds: float
    body: bytes
    """As sent, which is compressed unless it is small."""

    @property
    def text(self) -> bytes:
        return gzip.decompress(self.body) if self.body.startswith(b"\x1f\x8b") else self.body

    @property
    def trace(self) -> Any:
        return json.loads(self.text)


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def run(self, code: str) -> Answer:
        body = json.dumps({"code": code}).encode()
        started = time.perf_counter()
        self.writer.write(
            b"POST /api/v1/run HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n"
            b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        content = await self.reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        return Answer(int(head.split()[1]), time.perf_counter() - started, content)


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Connection]:
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    try:
        yield Connection(reader, writer)
    finally:
        writer.close()


async def run_in_turn(url: str, programs: list[str], pause: float = 0) -> list[Answer]:
    answers = []
    async with connect(url) as connection:
        for code in programs:
            await asyncio.sleep(pause)
            answers.append(await connection.run(code))
    return answers


async def run_together(url: str, programs: list[str], clients: int) -> list[Answer]:
    shares = await asyncio.gather(*(run_in_turn(url, programs[start::clients]) for start in range(clients)))
    return [answer for share in shares for answer in share]
