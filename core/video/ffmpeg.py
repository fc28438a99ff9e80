"""PyAV, loaded on first use: FFmpeg would cost a program that sees only images 16 MB."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Decoder", "InputContainer", "Packet", "StoredFrame", "av"]


class _OnDemand:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("av"), name)


if TYPE_CHECKING:
    import av
else:
    av = _OnDemand()

# A class evaluates its fields' annotations when it is defined, but not these aliases.
type Decoder = av.VideoCodecContext
type InputContainer = av.container.InputContainer
type Packet = av.Packet
type StoredFrame = av.VideoFrame
