"""Packets and pictures from FFmpeg, with its word on what was damaged."""

import logging
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from .ffmpeg import InputContainer, Packet, StoredFrame, av

_MOST_FAILED_READS = 1000  # in a row
# Cameras write odd metadata. H.264 also grumbles after a clean cut, and flags real damage itself.
_HARMLESS = re.compile(r"^h264:|SEI|APP fields")


class Step(NamedTuple):
    """What one packet gave."""

    packet: Packet | None  # of any stream; None at the end
    pictures: list[StoredFrame]
    failed: bool  # its decoding did, or a read before it
    complained: bool  # FFmpeg logged an error


def steps(
    container: InputContainer, stream: av.VideoStream, is_wanted: Callable[[Packet], bool]
) -> Iterator[Step]:
    """Read on past damage, until the source ends or breaks.

    A packet that is not wanted is decoded only if others are built on it.
    """
    decoder = stream.codec_context
    needless: Literal["ALL", "NONREF"] = "ALL" if decoder.codec.intra_only else "NONREF"
    # With threads, errors come late or not at all, and damage is patched differently each time.
    decoder.thread_count = 1
    packets = _packets(container)
    while True:
        pictures = []
        with hearing_errors() as errors:
            packet, failed = next(packets)
            try:
                if packet is None or packet.stream_index == stream.index:
                    decoder.skip_frame = needless if packet and not is_wanted(packet) else "DEFAULT"
                    pictures = decoder.decode(packet)
            except av.FFmpegError:
                failed = True
        yield Step(packet, pictures, failed, complains(errors, container.format.name, decoder.name))
        if packet is None:
            return


def hearing_errors() -> av.logging.Capture:
    """Collects this thread's errors. Some readers skip damage and tell nobody but the log."""
    _turn_log_on()
    return av.logging.Capture()


def complains(errors: list[tuple[int, str, str]], *speakers: str) -> bool:
    """Whether one of the named readers and decoders has logged damage."""
    return any(
        name in speakers and not _HARMLESS.search(f"{name}: {text}") for _, name, text in errors
    )


def _packets(container: InputContainer) -> Iterator[tuple[Packet | None, bool]]:
    """Each packet and then None, with whether a read failed before it."""
    failures = 0
    while failures < _MOST_FAILED_READS:
        try:
            for packet in container.demux():
                if packet.size:  # an empty one would flush the decoder
                    yield packet, failures > 0
                    failures = 0
            break
        except av.FFmpegError as error:
            failures += 1
            if isinstance(error, OSError | av.ExitError):  # a dead disk or line, or a time-out
                break
    # A multipart stream ends in a boundary, and reading on from there always fails.
    yield None, failures > (container.format.name == "mpjpeg")


@cache
def _turn_log_on() -> None:
    log = logging.getLogger("libav")
    log.addHandler(logging.NullHandler())
    log.propagate = False  # FFmpeg's messages may quote a URL with its password
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
