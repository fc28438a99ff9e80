"""Video files. Their content says what they are, never their name."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from .decoding import Gap, VideoError, decode, picture_stream
from .ffmpeg import InputContainer, av
from .frames import Frame
from .packets import complains, hearing_errors
from .sampling import sample

_SAMPLED_PACKETS = 50
_RESYNCING = "matroska,webm", "flv"  # readers that skip to the next sound packet without a trace


def read_video(path: Path, fps: float | None = None) -> Iterator[Frame | Gap]:
    """A file's frames and gaps, in order. Raises `VideoError` if it has no frame at all.

    With `fps` it gives what `sample` would, but sooner, and `index` skips what was not decoded.
    """
    with ExitStack() as stack:
        with hearing_errors() as errors:  # opening reads the first seconds
            container = stack.enter_context(open_file(path))
        if container.format.name in _RESYNCING and complains(errors, container.format.name):
            yield Gap(0, "the video is damaged near its start")
        yield from sample(decode(container, _promised_seconds(container), fps), fps)


def count_frames(path: Path, fps: float | None = None) -> int:
    """A quick estimate of the frames that `sample` keeps. Raises `VideoError` if it is no video."""
    with open_file(path) as container:
        stream = picture_stream(container)
        rate = float(stream.average_rate or stream.guessed_rate or 1)
        count = stream.frames or (container.duration or 0) / av.time_base * rate
        if not count:
            sizes = [p.size for p in islice(container.demux(stream), _SAMPLED_PACKETS) if p.size]
            count = len(sizes) * path.stat().st_size / max(sum(sizes), 1)
        return max(round(count * min((fps or rate) / rate, 1)), 1)


@contextmanager
def open_file(path: Path) -> Iterator[InputContainer]:
    """Failures raise `VideoError`, also while the block reads."""
    # FFmpeg gets neither the name nor any protocol, so a playlist can open no file or URL.
    closed_off = {"protocol_whitelist": "none"}
    try:
        with (
            path.open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as file,
            av.open(file, "r", container_options=closed_off) as container,
        ):
            # FFmpeg would play any still image. Only JPEGs follow each other as a video.
            if container.format.name.endswith("_pipe") and container.format.name != "jpeg_pipe":
                raise VideoError("it is a still image")
            yield container
    except (av.FFmpegError, OSError, VideoError) as error:
        reason = getattr(error, "strerror", error)
        raise VideoError(f"this is not a readable video: {reason}") from error


def _promised_seconds(container: InputContainer) -> float:
    """The length that the header states, or 0."""
    if container.format.name == "avi":  # FFmpeg lowers the duration if the file is too small
        stream = picture_stream(container)
        lowered = (stream.duration or 0) < stream.frames
        return stream.frames * float(stream.time_base) if lowered else 0
    stated = container.duration_estimation_method == "stream"
    return (container.duration or 0) / av.time_base if stated else 0
