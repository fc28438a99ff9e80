"""Connecting to network cameras and webcams. No error repeats a URL, which may hold a password."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .decoding import VideoError
from .ffmpeg import InputContainer, av

SCHEMES = "rtsp", "rtsps", "http", "https", "rtmp", "rtmps"

_OPEN_SECONDS, _STALL_SECONDS = 10, 5
_NETWORK = {
    # What a server sends can open no file, nor be a playlist of further URLs.
    "protocol_whitelist": "tcp,tls,udp,rtp,srtp,http,https,httpproxy,rtmp,rtmps",
    "format_whitelist": "rtsp,mpjpeg,mjpeg,jpeg_pipe,flv,live_flv,mpegts,mp4,h264,hevc",
    "analyzeduration": "200000",  # microseconds
    "fpsprobesize": "0",
}
# UDP loses packets, and does not pass a container's NAT.
_RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
_WEBCAMS = {"darwin": ("avfoundation", "{}"), "win32": ("dshow", "video={}")}


@contextmanager
def open_stream(url: str, options: Mapping[str, str]) -> Iterator[InputContainer]:
    """Failures raise `VideoError`, also while the block reads. `options` are FFmpeg's."""
    defaults = _NETWORK | _RTSP if url.startswith("rtsp") else _NETWORK
    with _connected(url, None, defaults | dict(options)) as container:
        if container.duration:
            raise VideoError("this is a recording, not a live stream: download it first")
        yield container


@contextmanager
def open_webcam(device: str, options: Mapping[str, str]) -> Iterator[InputContainer]:
    """As `open_stream`. `device` is a number, or what the system calls it."""
    kind, pattern = _WEBCAMS.get(sys.platform, ("v4l2", "/dev/video{}" * device.isdigit() or "{}"))
    with _connected(pattern.format(device), kind, dict(options)) as container:
        yield container


@contextmanager
def _connected(name: str, kind: str | None, options: dict[str, str]) -> Iterator[InputContainer]:
    patience = _OPEN_SECONDS, _STALL_SECONDS
    try:
        with av.open(name, "r", kind, container_options=options, timeout=patience) as container:
            yield container
    except av.FFmpegError as error:
        raise VideoError(_cause(error)) from None


def _cause(error: av.FFmpegError) -> str | None:
    causes = {
        av.HTTPUnauthorizedError: "the camera refuses the user name or password",
        av.HTTPNotFoundError: "the camera has no stream at this path",
        ValueError: "the camera's answer is missing, or is no RTSP or MJPEG stream",
        TimeoutError: "the camera sends nothing",
    }
    return next((text for kind, text in causes.items() if isinstance(error, kind)), error.strerror)
