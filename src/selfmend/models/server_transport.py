"""One plain HTTP connection for the openai client.

A fast server nearby is limited by the client's CPU, and the general transport, with its pool, locks and
cancel scopes, takes about half of that. TLS and proxies are still left to it.
"""

import asyncio
import re
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2


def is_direct(url: str) -> bool:
    parts = urlsplit(url)
    proxied = getproxies().keys() & {"http", "all"} and not proxy_bypass(parts.netloc)
    return parts.scheme == "http" and not proxied


class DirectTransport(httpx2.AsyncBaseTransport):
    """Carries one request at a time."""

    def __init__(self, url: str) -> None:
        self._origin = httpx2.URL(url)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, origin = request.url, self._origin
        if (url.scheme, url.host, url.port) != (origin.scheme, origin.host, origin.port):
            raise httpx2.ConnectError(f"it redirects to {url.scheme}://{url.netloc.decode()}")
        head = [b"%s %s HTTP/1.1" % (request.method.encode(), url.raw_path)]
        head += [b"%s: %s" % header for header in request.headers.raw]
        message = b"\r\n".join([*head, b"", await request.aread()])
        if self._streams and self._streams[0].at_eof():  # the server closed it while it was idle
            await self.aclose()
        try:
            return await self._exchange(message)
        except (OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
            await self.aclose()
            raise httpx2.NetworkError(str(error) or type(error).__name__) from None
        except asyncio.CancelledError:
            await self.aclose()  # or the late reply would answer the next request
            raise

    async def aclose(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None

    async def _exchange(self, message: bytes) -> httpx2.Response:
        if self._streams is None:
            async with asyncio.timeout(5):
                self._streams = await asyncio.open_connection(self._origin.host, self._origin.port or 80)
        reader, writer = self._streams
        writer.write(message)
        status, persistent = 100, False
        while status < 200:
            first, *lines = (await reader.readuntil(b"\r\n\r\n"))[:-4].split(b"\r\n")
            start = re.match(rb"HTTP/1\.([01]) (\d{3})", first)
            if start is None:
                raise ValueError("the response is not HTTP")
            status, persistent = int(start[2]), start[1] == b"1"
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(b":") for line in lines)}
        reusable = persistent and b"close" not in headers.get(b"connection", b"").lower()
        if b"chunked" in headers.get(b"transfer-encoding", b"").lower():
            body = await _read_chunks(reader)
        elif b"content-length" in headers:
            body = await reader.readexactly(int(headers[b"content-length"]))
        else:
            body, reusable = b"" if status in (204, 304) else await reader.read(), False
        if not reusable:
            await self.aclose()
        return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(body))


async def _read_chunks(reader: asyncio.StreamReader) -> bytes:
    chunks = []
    while size := int((await reader.readuntil(b"\r\n")).partition(b";")[0], 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    while await reader.readuntil(b"\r\n") != b"\r\n":  # trailers
        pass
    return b"".join(chunks)
