"""The service's end of the local socket."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from penward.edge.protocol import requests
from penward.edge.protocol.errors import Fault, Mistake, Refusal
from penward.edge.service import Caller, Service
from penward.edge.service.call import failure, success
from penward.edge.store import snapshots
from penward.edge.store.answers import Response
from penward.edge.store.folder import SOCKET, socket_path

_CALLER = Caller("file")
_MAX_LINE_BYTES = 2 * requests.MAX_PAYLOAD_BYTES


class LocalFront:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = service.terminal.store
        self._folder = service.terminal.settings.state_dir

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """The caller holds the folder's lock, so any socket in it is a dead daemon's."""
        path = self._folder / SOCKET
        path.unlink(missing_ok=True)
        link = socket.socket(socket.AF_UNIX)
        with socket_path(self._folder) as short_path:
            link.bind(short_path)
        path.chmod(0o660)  # before it listens, so nobody slips in
        server = await asyncio.start_unix_server(self._converse, sock=link, limit=_MAX_LINE_BYTES)
        try:
            yield
        finally:
            server.close()
            path.unlink(missing_ok=True)

    async def serve(self, link: socket.socket) -> None:
        """Serve one connection until its other end closes."""
        await self._converse(*await asyncio.open_unix_connection(sock=link, limit=_MAX_LINE_BYTES))

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: object) -> None:
            writer.write(msgspec.json.encode(message) + b"\n")

        # A line past the limit is a ValueError, and a daemon that is stopping cancels.
        with suppress(OSError, ValueError, EOFError, asyncio.CancelledError):
            while line := await reader.readline():
                word, _, payload = line.partition(b" ")
                action = word.decode()
                request_id = requests.salvage_id(payload)

                def relay(progress: dict[str, Any], request_id: object = request_id) -> None:
                    if progress["id"] == request_id:
                        send(progress)

                try:
                    if action == "backup":
                        await self._send_snapshot(writer)
                    elif action == "restore":
                        send(await self._take_snapshot(reader, payload))
                    elif action in self._service.actions:
                        with self._service.terminal.progressed.listening(relay):
                            send(await self._ask(action, payload, request_id, reader))
                    else:
                        raise Mistake("unknown_topic", "the daemon does not know this command", "restart it")
                except Refusal as refusal:
                    send(failure(request_id, action, refusal))
                await writer.drain()
        writer.close()

    async def _ask(
        self, action: str, payload: bytes, request_id: str | int | None, reader: asyncio.StreamReader
    ) -> Response:
        answer = asyncio.create_task(self._service.ask(action, payload, _CALLER))
        hung_up = asyncio.create_task(reader.read(1))
        await asyncio.wait([answer, hung_up], return_when=asyncio.FIRST_COMPLETED)
        if hung_up.done() and request_id is not None:
            with suppress(Refusal):  # nobody is left to hear the verdict, so the pad must not stay armed
                self._service.terminal.pad.cancel(request_id)
        hung_up.cancel()
        await asyncio.gather(hung_up, return_exceptions=True)
        return await answer

    async def _send_snapshot(self, writer: asyncio.StreamWriter) -> None:
        async with self._scratch() as path:
            await asyncio.to_thread(snapshots.write, self._store, path)
            described = snapshots.Snapshot(key=self._store.vault.key, size=path.stat().st_size)
            writer.write(msgspec.json.encode(success(0, "backup", described)) + b"\n")
            with path.open("rb") as file:
                await asyncio.get_running_loop().sendfile(writer.transport, file)

    async def _take_snapshot(self, reader: asyncio.StreamReader, payload: bytes) -> Response:
        described = msgspec.json.decode(payload, type=snapshots.Restoring)
        async with self._scratch() as path:
            with path.open("wb") as file:
                while (left := described.size - file.tell()) > 0:
                    file.write(await reader.readexactly(min(left, 2**20)))
            replica = self._service.terminal.replica
            restored = await snapshots.restore(
                self._store, replica, path, described.key, described.keep_models
            )
            return success(0, "restore", restored)

    @asynccontextmanager
    async def _scratch(self) -> AsyncIterator[Path]:
        try:
            with snapshots.scratch(self._folder) as path:
                yield path
        except ConnectionError:
            raise
        except OSError as error:
            advice = "it needs as much free space as the store takes"
            raise Fault(
                "store_failed", f"{self._folder} cannot be written ({error.strerror})", advice
            ) from None
