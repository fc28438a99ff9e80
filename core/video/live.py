"""Live sources, read at their newest frame."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from .decoding import VideoError, picture_stream
from .ffmpeg import Decoder, InputContainer, Packet, av
from .frames import Frame, orientation_of

_FIRST_RETRY, _LAST_RETRY = 0.5, 20  # seconds, doubling
_STEADY_SECONDS = 10  # a connection that lasts this long resets the back-off
_BEHIND_SECONDS = 0.5  # a key frame replaces packets that have waited longer
_MOST_PACKETS = 600  # for a stream without key frames


class _Arrival(NamedTuple):
    time: float
    packet: Packet
    decoder: Decoder


class LiveVideo:
    """A thread receives packets and reconnects. It decodes nothing, so it never falls behind.

    Frames are timed by their arrival, since cameras' own clocks drift, jump or are missing.
    With `paced`, the source is a recording, which is played at its own pace again and again.
    `on_change` hears of each new `problem`.
    """

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[InputContainer]],
        fps: float,
        on_change: Callable[[str | None], None] = lambda _: None,
        *,
        paced: bool = False,
    ) -> None:
        self.problem: str | None = "connecting"  # None while packets arrive
        self.dropped = 0  # frames that were due, but were overtaken by a newer one
        self.reconnections = 0
        self._connect, self._period, self._paced = connect, 1 / fps, paced
        self._on_change, self._origin = on_change, time.monotonic()
        self._waiting: deque[_Arrival] = deque(maxlen=_MOST_PACKETS)
        self._due_count, self._next_due, self._index = 0, -math.inf, 0
        self._arrived, self._closed = threading.Condition(), threading.Event()
        threading.Thread(target=self._keep_connected, name="receiver", daemon=True).start()

    def clock(self) -> float:
        """The time that a frame arriving now would have."""
        return time.monotonic() - self._origin

    def wait(self, seconds: float) -> bool:
        """Whether a frame became due in time. Closing ends the wait."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._due_count or self.closed, seconds)
            return self._due_count > 0 and not self.closed

    def newest(self) -> Frame | None:
        """Decode what has arrived. There may be no sound frame in it, as before a key frame."""
        with self._arrived:
            arrivals = list(self._waiting)
            self._waiting.clear()
            self.dropped += max(self._due_count - 1, 0)
            self._due_count = 0
        frame = None
        for arrival in arrivals:
            try:
                pictures = arrival.decoder.decode(arrival.packet)
            except av.FFmpegError:
                continue
            if pictures and not (stored := pictures[-1]).is_corrupt:
                aspect = float(arrival.decoder.sample_aspect_ratio or 1)
                frame = Frame(self._index, arrival.time, self._period, stored, aspect, 1)
        if frame:
            frame.orientation = orientation_of(frame.stored)
            self._index += 1
        return frame

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        """Returns at once. The connection ends with its next packet or time-out."""
        with self._arrived:
            self._closed.set()
            self._arrived.notify_all()

    def _keep_connected(self) -> None:
        pause = _FIRST_RETRY
        while not self.closed:
            began = self.clock()
            try:
                self._receive()
                problem = "the stream ended"
                if self._paced and self._next_due > began:
                    continue
            except VideoError as error:
                problem = str(error)
            except Exception as error:  # whose text might quote the URL
                problem = f"reading failed with {type(error).__name__}"
            self._set_problem(problem)
            if self._next_due - began > _STEADY_SECONDS:
                pause = _FIRST_RETRY
            self._closed.wait(pause)
            pause = min(2 * pause, _LAST_RETRY)
            self.reconnections += 1

    def _receive(self) -> None:
        with self._connect() as container:
            stream = picture_stream(container)
            stream.codec_context.thread_count = 1  # threads would hold frames back
            packets = (packet for packet in container.demux(stream) if packet.size)
            for packet in self._at_their_pace(packets) if self._paced else packets:
                if self.closed:
                    return
                self._set_problem(None)
                self._add(packet, stream.codec_context)

    def _at_their_pace(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        due = self.clock()
        for packet in packets:
            yield packet
            due += float((packet.duration or 0) * packet.time_base) or self._period
            self._closed.wait(due - self.clock())

    def _add(self, packet: Packet, decoder: Decoder) -> None:
        now = self.clock()
        # Half a period's grace keeps every frame of a jittery source that has just this rate.
        if due := now >= self._next_due - self._period / 2:
            self._next_due = max(self._next_due, now) + self._period
        standalone = decoder.codec.intra_only
        with self._arrived:
            behind = self._waiting and now - self._waiting[0].time > _BEHIND_SECONDS
            if standalone or (behind and packet.is_keyframe):
                self._waiting.clear()
            self._waiting.append(_Arrival(now, packet, decoder))
            if due:
                self._due_count += 1
                self._arrived.notify_all()

    def _set_problem(self, problem: str | None) -> None:
        if problem != self.problem and not self.closed:
            self.problem = problem
            self._on_change(problem)
