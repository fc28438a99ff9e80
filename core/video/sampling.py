"""Choosing frames by their time."""

from collections.abc import Iterable, Iterator

from .decoding import Gap
from .frames import Frame, period_of


def sample(video: Iterable[Frame | Gap], fps: float | None) -> Iterator[Frame | Gap]:
    """The first frame of each 1 / `fps` seconds, and every gap. None keeps all frames.

    A chosen frame is passed on at once. Its duration then grows to cover those left out.
    """
    chosen, last_period = None, None
    for each in video:
        if fps is None or isinstance(each, Gap):
            yield each
        elif (period := period_of(each.time, fps)) != last_period or not chosen:
            chosen, last_period = each, period
            yield each
        else:
            chosen.duration = each.time + each.duration - chosen.time
