"""What every request passes first: it must come from no other site's page, be small enough, and find room."""

import asyncio
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Uploads that may be arriving, waiting or running at once.
MOST_UPLOADS = 32
_STALLED_SECONDS = 20
_HEADERS = {
    "content-security-policy": "default-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def busy() -> HTTPException:
    return HTTPException(503, "The server is busy. Try again in a moment.", {"Retry-After": "1"})


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class Gate:
    """It answers to `names`, localhost and loopback addresses, and to any address if it is `public`."""

    def __init__(self, app: ASGIApp, names: Iterable[str], public: bool, upload_mb: float) -> None:
        self.app, self.public, self.upload_mb = app, public, upload_mb
        self.names, self.uploads = {"localhost", *map(str.lower, names)}, 0

    def _is_own(self, host: str) -> bool:
        """Another site can point its name at this machine, but cannot make an address its name."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ipaddress.ip_address(name).is_loopback or self.public
        except ValueError:
            return False

    def _check_sender(self, headers: Headers) -> None:
        if not self._is_own(host := headers.get("host", "")):
            raise HTTPException(403, f"This server does not answer to the name '{host}'.")
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}") or (
            embedded and headers.get("sec-fetch-dest") != "document"
        ):
            raise HTTPException(403, "Other sites' pages may not use this server.")

    def _check_size(self, size: int) -> None:
        if size > self.upload_mb * 2**20:
            raise HTTPException(413, f"The upload is larger than the limit of {self.upload_mb:g} MB.")

    def _limited(self, receive: Receive) -> Receive:
        size = 0

        async def limited() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout(_STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload stalled.") from None
            self._check_size(size := size + len(message.get("body", b"")))
            return message

        return limited

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, upload = Headers(scope=scope), scope.get("method") == "POST"
        try:
            self._check_sender(headers)
            self._check_size(int(headers.get("content-length", 0)))
            if upload and self.uploads >= MOST_UPLOADS:
                raise busy()
        except HTTPException as error:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})
            return await refusal(error)(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        self.uploads += upload
        try:
            return await self.app(scope, self._limited(receive) if upload else receive, with_headers)
        finally:
            self.uploads -= upload
