"""The one way in for video, and the one way out."""

from .decoding import Gap, VideoError, decode
from .files import count_frames, read_video
from .frames import Frame
from .sampling import sample
from .writing import write_video

__all__ = [
    "Frame",
    "Gap",
    "VideoError",
    "count_frames",
    "decode",
    "read_video",
    "sample",
    "write_video",
]
