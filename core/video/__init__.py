"""The one way in for video, and the one way out."""

from .decoding import Gap, VideoError, decode
from .files import count_frames, open_file, read_video
from .frames import Frame
from .live import LiveVideo
from .sampling import sample
from .streams import SCHEMES, open_stream, open_webcam
from .writing import write_video

__all__ = [
    "SCHEMES",
    "Frame",
    "Gap",
    "LiveVideo",
    "VideoError",
    "count_frames",
    "decode",
    "open_file",
    "open_stream",
    "open_webcam",
    "read_video",
    "sample",
    "write_video",
]
