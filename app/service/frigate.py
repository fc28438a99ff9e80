"""Frigate's ZMQ detector protocol: a JSON header and a tensor in, twenty rows out."""

import asyncio
import json
import logging
from pathlib import Path
from typing import Literal

import numpy as np
import zmq.asyncio
from fastapi import HTTPException
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from passerby import ImageError, OptionError
from passerby.errors import explain

from .options import DetectQuery
from .state import Search, Service

log = logging.getLogger("passerby")

MAX_FRAME_BYTES = 8 * 2**20  # 640x640 floats, or 1600x1600 bytes
_MAX_HEADER_BYTES = 4096
_ROWS = 20


class _Header(BaseModel):
    model_request: bool = False
    model_data: bool = False
    shape: list[PositiveInt] = Field([], max_length=4)
    dtype: Literal["uint8", "float32"] = "uint8"


class FrigateDetector:
    """Bound at once, so that a wrong endpoint stops the start."""

    def __init__(self, service: Service, endpoint: str) -> None:
        self._service = service
        self._query = DetectQuery.parse(service.settings.detect_defaults)
        path = Path(endpoint.removeprefix("ipc://"))
        if endpoint.startswith("ipc://") and path.exists() and not path.is_socket():
            raise OptionError(f"zmq: binding would delete {path}, which is not a socket")
        # Unlike REP, a ROUTER lets several of Frigate's detectors be served at once.
        self._socket = zmq.asyncio.Context.instance().socket(zmq.ROUTER)
        self._socket.maxmsgsize, self._socket.rcvhwm, self._socket.linger = MAX_FRAME_BYTES, 2, 0
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self._socket.close()
            raise OptionError(
                f"zmq: cannot listen on {endpoint!r}: {error.strerror}. "
                "Expected a free endpoint such as tcp://127.0.0.1:5555 or ipc:///path"
            ) from None
        bound = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        log.info("answering Frigate on %s, which no API key guards", bound)

    async def serve(self) -> None:
        """Until cancelled."""
        with self._socket:
            async with asyncio.TaskGroup() as replies:
                while True:
                    replies.create_task(self._reply(await self._socket.recv_multipart()))
                    await asyncio.sleep(0)  # a backlog must not keep the loop from HTTP

    async def _reply(self, frames: list[bytes]) -> None:
        """Frigate takes an error for no detections, and logs its unexpected size."""
        start = frames.index(b"") + 1 if b"" in frames else 1  # after the sender's address
        try:
            reply = await self._answer(frames[start:])
        except Exception as error:
            cause = explain(error) if isinstance(error, ValidationError) else str(error)
            foreseen = isinstance(error, ValueError | HTTPException)
            log.warning("zmq: %r", cause[:200], exc_info=not foreseen)
            reply = json.dumps({"error": cause}).encode()
        await self._socket.send_multipart([*frames[:start], reply])

    async def _answer(self, frames: list[bytes]) -> bytes:
        if not 1 <= len(frames) <= 2 or len(frames[0]) > _MAX_HEADER_BYTES:
            raise ImageError("expected a short JSON header, and then a tensor")
        header = _Header.model_validate_json(frames[0])
        # Frigate asks once and never again, so it gets a yes even while the kernels compile.
        if header.model_request:
            return b'{"model_available": true, "model_loaded": true}'
        if header.model_data:
            return b'{"model_saved": false, "model_loaded": false}'
        if reason := self._service.not_ready:
            raise HTTPException(503, reason)
        return await self._service.detect(_image(header, b"".join(frames[1:])), self._query, _rows)


def _image(header: _Header, data: bytes) -> np.ndarray:
    """One RGB image, from any of Frigate's four orders of axes."""
    image = np.frombuffer(data, header.dtype).reshape(header.shape).squeeze()
    if image.ndim != 3 or 3 not in (image.shape[0], image.shape[2]):
        raise ImageError(f"expected the shape of one RGB image, not {header.shape}")
    return image if image.shape[2] == 3 else np.moveaxis(image, 0, 2)


def _rows(search: Search) -> bytes:
    """Class, confidence, top, left, bottom and right, in shares of the crop."""
    found, rows = search.found[:_ROWS], np.zeros((_ROWS, 6), "<f4")
    shares = found.xyxy / np.tile(found.image_size, 2)
    rows[: len(found)] = np.column_stack(
        [found.class_id, found.confidence, shares[:, [1, 0, 3, 2]]]
    )
    return rows.tobytes()
