"""Asks each Service 20 times a second on new connections, and as often on a kept one.

    http_client.py SECONDS STOP_FILE NAME=ADDRESS...

Nothing is tried twice. It prints a line of JSON for each request. It ends after the seconds, or once the file exists.
"""

import asyncio
import json
import re
import sys
import time
from pathlib import Path

RATE = 20
TIMEOUT = 2


class Connection:
    """Opened when it is needed. As in any HTTP library, that includes one that the server closed while it was idle."""

    def __init__(self, service, address, kind):
        self._service, self._address, self._kind = service, address, kind
        self._reader = self._writer = None

    async def ask(self):
        request = {"service": self._service, "connection": self._kind, "at": time.time(), "pod": None, "error": None}
        try:
            async with asyncio.timeout(TIMEOUT):
                request["pod"] = await self._exchange()
        except (OSError, EOFError) as error:
            request["error"] = type(error).__name__
            self._close()
        print(json.dumps(request), flush=True)

    async def _exchange(self):
        if self._reader and (self._reader.at_eof() or self._reader.exception()):
            self._close()
        if not self._writer:
            self._reader, self._writer = await asyncio.open_connection(self._address, 80)
        wish = "close" if self._kind == "new" else "keep-alive"
        self._writer.write(f"GET / HTTP/1.1\r\nHost: {self._service}\r\nConnection: {wish}\r\n\r\n".encode())
        head = (await self._reader.readuntil(b"\r\n\r\n")).decode()
        if not head.startswith("HTTP/1.1 200"):
            raise ConnectionError(head)
        body = await self._reader.readexactly(int(re.search(r"Content-Length: (\d+)", head)[1]))
        if "Connection: close" in head:
            self._close()
        return body.decode()

    def _close(self):
        if self._writer:
            self._writer.close()
        self._reader = self._writer = None


async def ticks(over):
    while not over():
        yield
        await asyncio.sleep(1 / RATE - time.monotonic() % (1 / RATE))


async def on_new_connections(service, address, over):
    """A request that hangs holds up no other."""
    async with asyncio.TaskGroup() as requests:
        async for _ in ticks(over):
            requests.create_task(Connection(service, address, "new").ask())


async def on_a_kept_connection(service, address, over):
    connection = Connection(service, address, "kept")
    async for _ in ticks(over):
        await connection.ask()


async def main(seconds, stop_file, *targets):
    deadline = time.monotonic() + float(seconds)

    def over():
        return time.monotonic() > deadline or Path(stop_file).exists()

    async with asyncio.TaskGroup() as clients:
        for target in targets:
            for client in (on_new_connections, on_a_kept_connection):
                clients.create_task(client(*target.split("="), over))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
