"""Reading request bodies into memory, within limits. Nothing is written to disk."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from .workers import overloaded

_MAX_FIELDS = 32
_FULL_UPLOADS = 4  # held at once, across all requests
_STALLS_ALLOWED = 20  # a whole upload may take this many times the timeout


class Uploads:
    def __init__(self, max_mb: float, timeout: float) -> None:
        self._max_mb, self._max_bytes, self._timeout = max_mb, max_mb * 2**20, timeout
        self._held = 0

    @asynccontextmanager
    async def fields(self, request: Request) -> AsyncIterator[dict[str, bytes]]:
        """A multipart form's fields. Any other body is the field `image`."""
        self._check_size(int(request.headers.get("content-length", 0)))
        kind, parameters = parse_options_header(request.headers.get("content-type"))
        form, size, now = _Form(), 0, asyncio.get_running_loop().time
        deadline = now() + _STALLS_ALLOWED * self._timeout
        try:
            multipart = kind.lower() == b"multipart/form-data"
            write = (
                form.parser(parameters.get(b"boundary")).write if multipart else form.raw().append
            )
            async with asyncio.timeout(self._timeout) as stall:
                async for chunk in request.stream():
                    size += len(chunk)
                    self._held += len(chunk)
                    self._check_size(size)
                    if self._held > _FULL_UPLOADS * self._max_bytes:
                        raise overloaded("it holds too many uploads")
                    write(chunk)
                    stall.reschedule(min(now() + self._timeout, deadline))
        except TimeoutError:
            raise HTTPException(408, "the upload stalled", {"Connection": "close"}) from None
        except FormParserError as error:
            raise HTTPException(400, f"the multipart form is malformed: {error}") from None
        else:
            yield form.take()
        finally:
            self._held -= size

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise HTTPException(413, f"the upload is too large: the limit is {self._max_mb:g} MB")


def image_of(fields: dict[str, bytes]) -> bytes:
    if "image" not in fields:
        sent = f" (the form has {', '.join(repr(name[:40]) for name in fields)})" if fields else ""
        raise HTTPException(400, f"send the image as the multipart field 'image'{sent}")
    return fields["image"]


class _Form:
    """Starlette's forms spool large files to disk, and decode those without a file name."""

    def __init__(self) -> None:
        self._parts: dict[str, list[bytes]] = {}
        self._header, self._name = [b"", b""], ""

    def raw(self) -> list[bytes]:
        return self._parts.setdefault("image", [])

    def parser(self, boundary: bytes | None) -> MultipartParser:
        if not boundary:
            raise FormParserError("its Content-Type names no boundary")
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._extend(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._extend(1, data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_data,
                "on_part_data": lambda data, start, end: self._chunks.append(data[start:end]),
            },
        )

    def take(self) -> dict[str, bytes]:
        fields = {name: b"".join(chunks) for name, chunks in self._parts.items()}
        for chunks in self._parts.values():
            chunks.clear()
        return fields

    def _extend(self, side: int, text: bytes) -> None:
        self._header[side] += text

    def _end_header(self) -> None:
        (field, value), self._header = self._header, [b"", b""]
        if field.lower() == b"content-disposition":
            self._name = parse_options_header(value)[1].get(b"name", b"").decode("latin-1")

    def _begin_data(self) -> None:
        if self._name in self._parts:
            raise FormParserError(
                f"it has two fields named {self._name[:40]!r}; send one a request"
            )
        if len(self._parts) >= _MAX_FIELDS:
            raise FormParserError(f"it has over {_MAX_FIELDS} fields")
        self._chunks = self._parts[self._name] = []
        self._name = ""
