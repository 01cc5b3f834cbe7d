"""What keeps other sites, which a browser on this machine may have open, away from the server."""

import re
from contextlib import suppress

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOCAL = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class OwnSiteOnly:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        respond = JSONResponse({"detail": refusal}, 403) if refusal else self.app
        with suppress(ClientDisconnect):  # Nobody is left to be told.
            await respond(scope, receive, send_guarded)


def _refusal(headers: Headers) -> str | None:
    """A foreign Host is a name rebound to this machine; a foreign Origin is another site's page."""
    host = headers.get("host", "")
    if not _LOCAL.fullmatch(host):
        return "Use the address 127.0.0.1 or localhost."
    if headers.get("origin") not in (None, f"http://{host}"):
        return "Requests from other sites' pages are refused."
    return None
