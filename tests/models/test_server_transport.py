"""The ways in which an HTTP response can be framed, or cut short."""

import asyncio
import gzip

import httpx2
import pytest

from selfmend.models.server_transport import DirectTransport, is_direct

ZIPPED = gzip.compress(b"hello", mtime=0)  # it is part of a test id, which two workers must agree on


async def fetch_twice(response, *, closes):
    """The bodies, and the number of connections that they took."""
    writers = []

    async def handle(reader, writer):
        writers.append(writer)
        while line := await reader.readline():
            if line == b"\r\n":
                writer.write(response)
                if closes:
                    break
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with httpx2.AsyncClient(transport=DirectTransport(url)) as client:
            return [(await client.get(url)).text for _ in range(2)], len(writers)


@pytest.mark.parametrize(
    ("response", "closes"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello", False),
        (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length:5\r\n\r\nhello", False),
        (
            b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n",
            False,
        ),
        (
            b"HTTP/1.1 200\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(ZIPPED), ZIPPED),
            False,
        ),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nhello", True),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello", True),
        (b"HTTP/1.0 200 OK\r\n\r\nhello", True),
    ],
)
def test_the_body_is_read_and_an_open_connection_is_reused(response, closes):
    assert asyncio.run(fetch_twice(response, closes=closes)) == (["hello", "hello"], 1 + closes)


@pytest.mark.parametrize(
    "response",
    [
        b"",
        b"not HTTP\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhello",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n",
    ],
)
def test_a_broken_response_is_an_error(response):
    with pytest.raises(httpx2.NetworkError):
        asyncio.run(fetch_twice(response, closes=True))


def test_tls_and_proxies_are_left_to_the_general_transport(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "localhost")
    assert is_direct("http://localhost:8000/v1")
    assert not is_direct("https://localhost:8000/v1")
    assert not is_direct("http://127.0.0.1:8000/v1")
