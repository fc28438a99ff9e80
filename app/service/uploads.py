"""Reading request bodies into memory, within limits. Nothing is written to disk."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from .forms import Form
from .workers import overloaded

_FULL_UPLOADS = 4  # held at once, across all requests
_STALLS_ALLOWED = 20  # a whole upload may take this many times the timeout


@dataclass(eq=False)
class _Upload:
    request: Request
    form: Form
    stall: asyncio.Timeout
    size: int = 0


class Uploads:
    """`accepts` tells whether a request, with its form's `api_key`, has shown the key."""

    def __init__(
        self, max_mb: float, timeout: float, accepts: Callable[[Request, bytes], bool]
    ) -> None:
        self._max_mb, self._max_bytes, self._timeout = max_mb, max_mb * 2**20, timeout
        self._accepts, self._held = accepts, 0
        self._unfinished: set[_Upload] = set()

    @asynccontextmanager
    async def fields(self, request: Request) -> AsyncIterator[dict[str, bytes]]:
        """A multipart form's fields. Any other body is the field `image`."""
        self._check_size(int(request.headers.get("content-length", 0)))
        upload = _Upload(request, Form(), asyncio.timeout(self._timeout))
        try:
            await self._read(upload)
            yield upload.form.take()
        finally:
            self._held -= upload.size

    async def _read(self, upload: _Upload) -> None:
        kind, parameters = parse_options_header(upload.request.headers.get("content-type"))
        form, now = upload.form, asyncio.get_running_loop().time
        deadline = now() + _STALLS_ALLOWED * self._timeout
        self._unfinished.add(upload)
        try:
            multipart = kind.lower() == b"multipart/form-data"
            write = (
                form.parser(parameters.get(b"boundary")).write if multipart else form.raw().append
            )
            async with upload.stall:
                async for chunk in upload.request.stream():
                    upload.size += len(chunk)
                    self._held += len(chunk)
                    self._check_size(upload.size)
                    write(chunk)
                    self._make_room()
                    if upload not in self._unfinished:
                        raise TimeoutError
                    upload.stall.reschedule(min(now() + self._timeout, deadline))
        except TimeoutError:
            if upload not in self._unfinished:
                raise overloaded("it holds too many uploads") from None
            raise HTTPException(408, "the upload stalled", {"Connection": "close"}) from None
        except FormParserError as error:
            raise HTTPException(400, f"the multipart form is malformed: {error}") from None
        finally:
            self._unfinished.discard(upload)

    def _make_room(self) -> None:
        """Drop unfinished uploads: those without the key first, and of those the largest."""

        def rank(upload: _Upload) -> tuple[bool, bool, int]:
            keyless = not self._accepts(upload.request, upload.form.text("api_key"))
            return upload.size > 0, keyless, upload.size

        while self._held > _FULL_UPLOADS * self._max_bytes and self._unfinished:
            dropped = max(self._unfinished, key=rank)
            self._unfinished.remove(dropped)
            self._held -= dropped.size
            dropped.size = 0
            dropped.form.clear()
            if not dropped.stall.expired():
                dropped.stall.reschedule(0)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise HTTPException(413, f"the upload is too large: the limit is {self._max_mb:g} MB")


def take_image(fields: dict[str, bytes]) -> bytes:
    if "image" not in fields:
        sent = f" (the form has {', '.join(repr(name[:40]) for name in fields)})" if fields else ""
        raise HTTPException(400, f"send the image as the multipart field 'image'{sent}")
    return fields.pop("image")
