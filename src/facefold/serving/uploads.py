"""Reading a request's body, no further than a limit."""

from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from tempfile import gettempdir

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from facefold.files import scratch_folder
from facefold.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES

MAX_UPLOAD = 32 * 2**20  # Of an image for the API, which is held in memory.
MAX_FILE = 8 * 2**30  # Of a file for the page, which is held on disk.

HOW = "send one image, as `curl -F file=@photo.jpg` or `curl --data-binary @photo.jpg` does."


class _FormInMemory(MultiPartParser):
    spool_max_size = MAX_UPLOAD


async def image_bytes(request: Request) -> bytes:
    """The body, or a form's one file. Neither touches the disk."""
    too_large = f"The image is over {MAX_UPLOAD // 2**20} MB; scale it down."
    chunks = _limited(request, MAX_UPLOAD, too_large)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await _only_file(_FormInMemory(request.headers, chunks))
    if body := b"".join([chunk async for chunk in chunks]):
        return body
    raise HTTPException(400, f"The request is empty; {HOW}")


async def saved_file(request: Request, name: str) -> AsyncIterator[Path]:
    """The body as a file, which lasts until it is answered: a video is not read front to back."""
    too_large = f"{name} is over {MAX_FILE // 2**30} GB; give it to `facefold predict`."
    suffix = Path(name).suffix.lower()  # No more of the client's name may reach the disk.
    with scratch_folder(Path(gettempdir())) as folder:
        path = folder / ("upload" + (suffix if suffix in IMAGE_SUFFIXES + VIDEO_SUFFIXES else ""))
        try:
            with path.open("wb") as file:
                async for chunk in _limited(request, MAX_FILE, too_large):
                    await run_in_threadpool(file.write, chunk)
        except OSError as error:
            cause = f"{name} cannot be copied to {folder.parent} ({error.strerror})"
            raise HTTPException(507, f"{cause}; give it to `facefold predict`.") from None
        yield path


async def _limited(request: Request, most: int, too_large: str) -> AsyncGenerator[bytes, None]:
    if int(request.headers.get("content-length", 0)) > most:
        raise HTTPException(413, too_large)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > most:
            raise HTTPException(413, too_large)
        yield chunk


async def _only_file(parser: MultiPartParser) -> bytes:
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError):
        raise HTTPException(400, f"The form cannot be read; {HOW}") from None
    try:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if len(files) != 1:
            raise HTTPException(400, f"The form holds {len(files) or 'no'} files; {HOW}")
        if form.keys() & {"stream", "time"}:
            raise HTTPException(400, "`stream` and `time` go in the address: ?stream=a&time=0.")
        if fields := [name for name, value in form.multi_items() if isinstance(value, str)]:
            raise HTTPException(400, f"The form's `{fields[0]}` has no effect; leave it out.")
        return await files[0].read()
    finally:
        await form.close()
