"""The shared web server, with no terminal behind it."""

import asyncio
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from penward.edge.api.http import connections, server
from penward.edge.cli.demo.stage import free_port
from penward.edge.protocol.errors import Denial, Refusal
from tests.edge.broker.rig import on_a_loop, until


@asynccontextmanager
async def serving(app):
    port = free_port()
    task = asyncio.create_task(server.serve(app, "the page", port))
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as client:
        while True:
            try:
                await client.get("/absent")
                break
            except aiohttp.ClientConnectionError:
                assert not task.done()
                await asyncio.sleep(0.01)
        yield client
    task.cancel()
    await asyncio.wait([task])


@on_a_loop
async def test_a_page_is_served_to_its_own_origin_alone(tmp_path):
    (tmp_path / "index.html").write_text("<p>Hello")
    (tmp_path / "notes.txt").write_text("not part of the page")
    app = server.make_app(own_page_only=True)
    server.add_page(app, tmp_path)
    async with serving(app) as client:
        page = await client.get("/")
        assert await page.text() == "<p>Hello"
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert (await client.get("/notes.txt")).status == 404
        assert (await client.get("/", headers={"Host": "localhost:9000"})).status == 200
        for foreign in ({"Host": "shop.example"}, {"Origin": "http://shop.example"}, {"Origin": "null"}):
            assert (await client.get("/", headers=foreign)).status == 403


@on_a_loop
async def test_pages_that_hold_a_stream_open_cannot_use_up_the_connections(monkeypatch):
    async def stream(request):
        await web.StreamResponse().prepare(request)
        await asyncio.Event().wait()

    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 3)
    monkeypatch.setattr(connections, "GRACE_S", 0.05)
    app = server.make_app(own_page_only=True)
    app.router.add_get("/events", stream)
    async with serving(app) as client, asyncio.timeout(30):
        streams = [await client.get("/events") for _ in range(5)]
        assert [each.status for each in streams] == [200] * 5
        with pytest.raises(aiohttp.ClientPayloadError):
            await streams[0].read()


@on_a_loop
async def test_a_handlers_fault_is_a_500_and_its_log_does_not_quote_the_request(caplog):
    async def careless(request):
        raise ValueError(await request.text())

    app = server.make_app(own_page_only=False)
    app.router.add_post("/", careless)
    async with serving(app) as client:
        answer = await client.post("/", data="private ink")
        assert (answer.status, (await answer.json())["error"]["code"]) == (500, "internal")
    assert "in careless" in caplog.text and "private ink" not in caplog.text


@on_a_loop
async def test_a_port_that_is_taken_is_waited_for(monkeypatch, caplog):
    monkeypatch.setattr(server, "BIND_AGAIN_S", 0.01)
    caplog.set_level("INFO")
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        task = asyncio.create_task(server.serve(server.make_app(own_page_only=True), "the page", port))
        await until(lambda: "the page waits for its port" in caplog.text)
    await until(lambda: f"the page is on port {port}" in caplog.text)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


def test_a_lockout_says_how_long_to_wait():
    answer = server.respond({"error": Denial("locked", "locked", retry_after_s=30).to_json()})
    assert (answer.status, answer.headers["Retry-After"]) == (423, "30")


def test_a_token_is_made_once_and_a_file_that_will_not_do_is_named(tmp_path):
    file = tmp_path / "page.token"
    with pytest.raises(Refusal, match=r"page\.token.*check the path"):
        server.read_token(file)
    assert server.read_token(file, make=True) == server.read_token(file, make=True)
    file.write_text("short")
    with pytest.raises(Refusal, match="16 to 256"):
        server.read_token(file)
    with pytest.raises(Refusal, match="PEM"):
        server.tls_context(file, None)


def test_a_daemon_with_no_web_server_does_not_import_one():
    program = (
        "import sys, penward.edge.daemon, penward.edge.api.mqtt.front, penward.edge.client\n"
        "assert not {'aiohttp', 'prometheus_client'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
