"""Writing H.264 in MP4, as browsers play it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

from .ffmpeg import Packet, av
from .frames import Frame

_TICKS = 90_000  # in a second
_BT709 = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "bt709"}


@contextmanager
def write_video(path: Path) -> Iterator[Callable[[np.ndarray, Frame], None]]:
    """A function that adds RGB bytes with a frame's timing. The first picture sets the size.

    A write that fails raises `OSError`, at the latest when the block ends.
    """
    container = av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "faststart"})
    try:
        encoder = _Encoder(container)
        yield encoder.add
        encoder.finish()
        container.close()
    except av.FFmpegError as error:
        raise OSError(f"cannot write a video in {path.parent}: {error.strerror}") from error
    finally:
        with suppress(av.FFmpegError):  # the first error is the one to tell
            container.close()


class _Encoder:
    def __init__(self, container: av.container.OutputContainer) -> None:
        self._container = container
        self._reformat = av.video.reformatter.VideoReformatter().reformat
        # Without B-frames the packets keep their order, and each lasts until the next.
        options = {"preset": "veryfast", "bf": "0", "color_range": "tv", **_BT709}
        self._stream = container.add_stream("libx264", options=options)
        self._last: Frame | None = None
        self._held: list[Packet] = []  # the last packet, whose duration is known at the end

    def add(self, rgb: np.ndarray, frame: Frame) -> None:
        codec = self._stream.codec_context
        if self._last is None:
            codec.height, codec.width = (side + side % 2 for side in rgb.shape[:2])  # for 4:2:0
            codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, _TICKS)
            codec.framerate = Fraction(1 / frame.duration).limit_denominator(1001)
            codec.thread_type = "FRAME"
        picture = self._reformat(
            av.VideoFrame.from_ndarray(rgb, "rgb24"),
            codec.width,
            codec.height,
            "yuv420p",
            dst_colorspace="itu709",
            dst_color_range="MPEG",
            threads=1,
        )
        picture.pts, picture.time_base = round(frame.time * _TICKS), codec.time_base
        packets = self._held + self._stream.encode(picture)
        self._container.mux(packets[:-1])
        self._held, self._last = packets[-1:], frame

    def finish(self) -> None:
        if self._last:
            packets = self._held + self._stream.encode(None)
            packets[-1].duration = round(self._last.duration * _TICKS)
            self._container.mux(packets)
