"""The service's end of the local socket."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import cache
from typing import Any

import msgspec

from penward.edge.protocol import requests
from penward.edge.protocol.errors import Refusal
from penward.edge.service.call import Caller
from penward.edge.service.dispatch import LARGE_REQUEST_BYTES, Service
from penward.edge.store.answers import Response
from penward.edge.store.folder import SOCKET, scratch, socket_path

_MAX_LINE_BYTES = requests.MAX_PAYLOAD_BYTES + LARGE_REQUEST_BYTES


class LocalFront:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._folder = service.terminal.settings.state_dir
        self._large_turn = asyncio.Lock()  # other large requests wait in their sockets, and take no memory

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """The caller holds the folder's lock, so any socket in it is a dead daemon's."""
        path = self._folder / SOCKET
        path.unlink(missing_ok=True)
        link = socket.socket(socket.AF_UNIX)
        with socket_path(self._folder) as short_path:
            link.bind(short_path)
        path.chmod(0o660)  # before it listens, so nobody slips in
        server = await asyncio.start_unix_server(self._converse, sock=link, limit=LARGE_REQUEST_BYTES)
        try:
            yield
        finally:
            server.close()
            path.unlink(missing_ok=True)

    async def serve(self, link: socket.socket) -> None:
        """Serve one connection until its other end closes."""
        await self._converse(*await asyncio.open_unix_connection(sock=link, limit=LARGE_REQUEST_BYTES))

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A line past the limit is a ValueError, and a daemon that is stopping cancels.
        with (
            ExitStack() as files,
            suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError),
        ):
            caller = Caller(
                "command line", "file", scratch=cache(lambda: files.enter_context(scratch(self._folder)))
            )
            while True:
                async with AsyncExitStack() as turn:
                    await self._answer(await self._line(reader, turn), caller, reader, writer)
                await writer.drain()
        writer.close()

    async def _line(self, reader: asyncio.StreamReader, turn: AsyncExitStack) -> tuple[str, bytes]:
        """The action's name and the request."""
        action, pieces = await reader.readuntil(b" "), list[bytes]()
        while sum(map(len, pieces)) <= _MAX_LINE_BYTES:
            try:
                return action.decode().strip(), b"".join([*pieces, await reader.readuntil()])
            except asyncio.LimitOverrunError as long:
                if not pieces:
                    await turn.enter_async_context(self._large_turn)
                pieces.append(await reader.readexactly(long.consumed))
        raise ValueError("the line is too long")

    async def _answer(
        self,
        line: tuple[str, bytes],
        caller: Caller,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        action, payload = line
        request_id, terminal = requests.salvage_id(payload), self._service.terminal

        def send(message: Response) -> None:
            writer.write(msgspec.json.encode(message) + b"\n")

        def relay(progress: dict[str, Any]) -> None:
            if progress["id"] == request_id:
                send(progress)

        with terminal.progressed.listening(relay):
            answer = asyncio.create_task(self._service.ask(action, payload, caller))
            hung_up = asyncio.create_task(reader.read(1))
            await asyncio.wait([answer, hung_up], return_when=asyncio.FIRST_COMPLETED)
            if hung_up.done() and request_id is not None:
                with suppress(Refusal):  # nobody is left to hear the verdict, so the pad must not stay armed
                    terminal.pad.cancel(request_id)
            hung_up.cancel()
            await asyncio.gather(hung_up, return_exceptions=True)
            send(await answer)
