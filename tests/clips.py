"""Small videos, written and read with PyAV alone."""

from fractions import Fraction

import av
import numpy as np


def moving_bar(count, size=(64, 48)):
    """Noise with a white bar that moves one pixel in each frame."""
    ground = np.random.default_rng(0).integers(0, 128, (*size[::-1], 3), np.uint8)
    for step in range(count):
        picture = ground.copy()
        picture[:, step % size[0] :][:, :4] = 255
        yield picture


def write_clip(path, pictures, codec="libx264", rate=25, *, ticks=None, sound=0, **settings):
    """`ticks` count frames of 1 / rate seconds, and `sound` is in seconds."""
    with av.open(str(path), "w", settings.get("format"), settings.get("options")) as container:
        encoder = {"g": "20", "qmax": "8", "threads": "1"} | settings.get("encoder", {})
        stream = container.add_stream(codec, rate, encoder)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if "aspect" in settings:
            stream.codec_context.sample_aspect_ratio = settings["aspect"]
        if "turn" in settings:
            stream.set_display_rotation(*settings["turn"])
        audio = sound and container.add_stream("aac", 8000, layout="mono")
        for number, picture in enumerate(pictures):
            if not number:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = ticks[number] if ticks else number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if audio:
            samples = np.zeros((1, 8000 * sound), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode(None))
    return path


def decoded(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def spoil(path, tick):
    """Overwrite the first four bytes of a frame's packet."""
    with av.open(str(path)) as container:
        packets = sorted((p.pts, p.pos) for p in container.demux(video=0) if p.size)
    with path.open("r+b") as file:
        file.seek(packets[tick][1])
        file.write(b"\xff" * 4)
