"""What keeps other sites, which a browser on this machine may have open, away from the server."""

import re
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse

MAX_UPLOAD = 32 * 2**20

_LOCAL = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


async def own_site_only(
    request: Request, call_next: Callable[[Request], Awaitable[Response]]
) -> Response:
    """A foreign Host is a name rebound to this machine; a foreign Origin is another site's page."""
    host = request.headers.get("host", "")
    if not _LOCAL.fullmatch(host):
        return JSONResponse({"detail": "Use the address 127.0.0.1 or localhost."}, 403)
    if request.headers.get("origin") not in (None, f"http://{host}"):
        return JSONResponse({"detail": "Requests from other sites' pages are refused."}, 403)
    response = await call_next(request)
    response.headers.update(_HEADERS)
    return response


async def limited_body(request: Request) -> bytes:
    """Read into memory, never to disk, and no further than the limit."""
    too_large = HTTPException(413, f"The picture is over {MAX_UPLOAD // 2**20} MB; scale it down.")
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_UPLOAD:
            raise too_large
    return bytes(body)
