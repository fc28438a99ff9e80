"""From any opened source, a file or a live one, to timed frames and the gaps between them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import PasserbyError
from .ffmpeg import InputContainer, Packet, StoredFrame, av
from .frames import ROUNDING, Frame, orientation_of, period_of
from .packets import steps

_DEFAULT_RATE = 25
_JITTER = 1  # seconds by which stamps may step back before the clock counts as reset
_LEAST_STEP = 0.001
_MOST_REORDERING = 16  # frames that a decoder may hold back
_SPARE_SECONDS = 0.5  # by which, with two frames, a healthy file may fall short of its header


class VideoError(PasserbyError):
    """A video cannot be read."""


class Gap(NamedTuple):
    """Frames are missing or damaged from `time` on."""

    time: float
    reason: str


def picture_stream(container: InputContainer) -> av.VideoStream:
    """The largest of the moving pictures. Cover art is none."""
    streams = [
        s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams:
        raise VideoError("it has no moving picture")
    if not (known := [s for s in streams if s.codec_context]):
        raise VideoError("its codec is not known")
    return max(known, key=lambda s: s.codec_context.width * s.codec_context.height)


def decode(
    container: InputContainer, promised_seconds: float = 0, fps: float | None = None
) -> Iterator[Frame | Gap]:
    """Every frame that can be decoded, until the source ends or breaks.

    A gap comes before the first sound frame after it. A source whose streams all end well before
    `promised_seconds` is cut short. With `fps`, frames that `sample` would drop are left out where
    that saves their decoding.
    """
    stream = picture_stream(container)
    clock, damage, decoder = _Clock(stream), _Damage(1 / fps if fps else 0), stream.codec_context
    # A container's pixel aspect overrules the codec's, which may change midway.
    stated = stream.sample_aspect_ratio
    overruling = stated if stated != decoder.sample_aspect_ratio else None
    index, orientation, reached, unread = 0, 1, 0.0, len(stream.index_entries)

    def is_wanted(packet: Packet) -> bool:
        return not (fps and index) or clock.opens_period(packet.pts, fps)

    for packet, pictures, failed, complained in steps(container, stream, is_wanted):
        # A recording may well begin between key frames, which the decoder complains of.
        if failed or (complained and index):
            damage.expect(packet.pts if packet else math.inf, index)
        if packet:
            stamp = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
            reached = max(reached, stamp * float(packet.time_base))
            unread -= packet.stream_index == stream.index
            if packet.is_corrupt:
                damage.suspect(index)
        for stored in pictures:
            if not index:
                orientation = orientation_of(stored)
                clock.start(stream.start_time if damage.expected else stored.best_effort_timestamp)
            aspect = float(overruling or decoder.sample_aspect_ratio or 1)
            frame = Frame(index, *clock.tick(stored), stored, aspect, orientation)
            yield from damage.before(frame)
            yield frame
            index += 1
    if not index:
        raise VideoError("none of its frames can be decoded")
    since = damage.sound_until
    if reached + 2 * clock.duration + _SPARE_SECONDS < promised_seconds:
        yield Gap(since, f"the video is cut short: {since:.2f} s of {promised_seconds:.2f} s")
    elif damage.expected or damage.ongoing:
        yield Gap(since, f"the video is damaged or cut short after {since:.2f} s")
    elif unread > 0 and not damage.reported:
        yield Gap(since, f"the video is damaged: it lacks {unread} of the frames in its index")


class _Clock:
    """Rising seconds, though stamps may be absent, repeated, or reset where files were joined."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._unit = float(stream.time_base)
        self.duration = 1 / float(stream.guessed_rate or _DEFAULT_RATE)
        self._origin, self._last = 0.0, -math.inf

    def start(self, stamp: int | None) -> None:
        self._origin = (stamp or 0) * self._unit

    def opens_period(self, stamp: int | None, fps: float) -> bool:
        """Whether this may be the first frame of its 1 / `fps` seconds."""
        if stamp is None:
            return True
        time = stamp * self._unit - self._origin
        return period_of(time, fps) != period_of(time - self.duration - ROUNDING, fps)

    def tick(self, stored: StoredFrame) -> tuple[float, float]:
        """The next frame's time and duration."""
        stamp, due = stored.best_effort_timestamp, max(self._last + self.duration, 0.0)
        time = due if stamp is None else stamp * self._unit - self._origin
        if time < self._last - _JITTER:
            self._origin, time = self._origin + time - due, due
        self._last = max(time, self._last + _LEAST_STEP, 0.0)
        self.duration = max(stored.duration, 0) * self._unit or self.duration
        return self._last, self.duration


class _Damage:
    """Places damage among the frames: it shows in packets, which come earlier and out of order."""

    def __init__(self, left_out: float) -> None:
        self._left_out = left_out  # seconds that may be missing on purpose
        self.expected: list[tuple[float, int]] = []  # stamps, and the index they are due by
        self.ongoing = self.reported = False
        self.sound_until = 0.0
        self._suspect_until = -1

    def expect(self, stamp: float | None, index: int) -> None:
        self.expected.append((-math.inf if stamp is None else stamp, index + _MOST_REORDERING))
        del self.expected[_MOST_REORDERING:]

    def suspect(self, index: int) -> None:
        """For a sign that joined files show too: it counts only if time goes missing."""
        self._suspect_until = index + _MOST_REORDERING

    def before(self, frame: Frame) -> Iterator[Gap]:
        stored, stamp = frame.stored, frame.stored.pts or 0
        later = [(at, due) for at, due in self.expected if at > stamp and due > frame.index]
        spoilt = stored.is_corrupt or any(at == stamp for at, _ in self.expected)
        late = frame.time - self.sound_until > frame.duration / 2 + self._left_out
        self.ongoing |= spoilt or len(later) < len(self.expected)
        self.ongoing |= late and frame.index <= self._suspect_until
        self.expected = later
        if spoilt:
            return
        if self.ongoing:
            start = min(self.sound_until, frame.time)
            span = f"from {start:.2f} s to {frame.time:.2f} s" if late else f"near {start:.2f} s"
            self.reported = True
            yield Gap(start, f"the video is damaged {span}")
        self.ongoing, self.sound_until = False, frame.time + frame.duration
