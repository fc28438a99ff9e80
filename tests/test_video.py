import os
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import decoded, moving_bar, spoil, write_clip

from passerby.video import Frame, Gap, VideoError, read_video, sample, write_video


def read(path, fps=None):
    video = list(sample(read_video(path), fps))
    return [[each for each in video if isinstance(each, kind)] for kind in (Frame, Gap)]


def times(frames):
    return pytest.approx([frame.time for frame in frames], abs=0.002)


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        *((name, "libx264") for name in ("mp4", "matroska", "mpegts", "flv", "h264")),
        *((name, "mjpeg") for name in ("avi", "mjpeg", "mpjpeg")),
        ("asf", "wmv2"),
    ],
)
def test_the_content_says_what_a_file_is(container, codec, tmp_path):
    path = tmp_path / "http: 9.41\u202fAM %d.txt"
    frames, gaps = read(write_clip(path, moving_bar(30), codec, format=container))
    assert (times(frames), gaps) == ([k / 25 for k in range(30)], [])
    bars = [np.argmax(frame.rgb().mean(axis=(0, 2)) > 160) for frame in frames]
    assert bars == list(range(30))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv", "ts"])
def test_sound_may_outlast_the_picture(suffix, tmp_path):
    frames, gaps = read(write_clip(tmp_path / f"a.{suffix}", moving_bar(25), sound=4))
    assert (len(frames), frames[0].time, gaps) == (25, 0, [])


def test_a_clip_cut_without_encoding_is_healthy(tmp_path):
    """Its edit list hides the frames between the key frame and the cut."""
    frames, gaps = read(write_clip(tmp_path / "a.mp4", moving_bar(40), ticks=range(-15, 25)))
    assert (times(frames), gaps) == ([k / 25 for k in range(25)], [])


def test_time_runs_on_through_joined_files(tmp_path):
    path = write_clip(tmp_path / "a.ts", moving_bar(50))
    path.write_bytes(path.read_bytes() * 2)
    frames, gaps = read(path)
    assert (times(frames), gaps) == ([k / 25 for k in range(100)], [])


@pytest.mark.parametrize("lost", [21, 58, 59])
def test_a_bad_frame_is_a_gap_and_the_rest_is_read(lost, tmp_path):
    spoil(path := write_clip(tmp_path / "a.mp4", moving_bar(60)), lost)
    frames, (gap,) = read(path)
    assert times(frames) == [k / 25 for k in range(60) if k != lost]
    assert gap.time == pytest.approx(lost / 25, abs=0.081)  # frames beside it may lean on it


def test_frames_that_a_container_skips_are_a_gap(tmp_path):
    spoil(path := write_clip(tmp_path / "a.mkv", moving_bar(200)), 150)
    frames, (gap,) = read(path)
    assert (len(frames) < 200, frames[-1].time) == (True, pytest.approx(199 / 25))
    assert gap.time == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize("share", [0.7, 0.97])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv", "avi"])
def test_a_missing_end_is_reported(suffix, share, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (50, 48, 64, 3), np.uint8)
    options = {"movflags": "faststart"} if suffix == "mp4" else {}
    path = write_clip(tmp_path / f"a.{suffix}", noise, options=options)
    os.truncate(path, int(path.stat().st_size * share))
    frames, gaps = read(path)
    assert 25 < len(frames) < 50
    assert "cut short" in gaps[-1].reason


@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile a.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n"],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_file_cannot_open_another(playlist, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "a.ts", moving_bar(25))
    (tmp_path / name).write_text(playlist)
    with pytest.raises(VideoError, match="not a readable video"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"aspect": Fraction(2)}, lambda a: a.repeat(2, axis=1)),
        ({"turn": (90,)}, np.rot90),
        ({"turn": (180,)}, lambda a: np.rot90(a, 2)),
        ({"turn": (0, True)}, np.fliplr),
        ({"turn": (-90,), "aspect": Fraction(2)}, lambda a: np.rot90(a.repeat(2, axis=1), -1)),
    ],
)
def test_frames_are_as_a_player_shows_them(settings, shown, tmp_path):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:16, :32] = 200, 40, 90
    frames, _ = read(write_clip(tmp_path / "a.mp4", [picture] * 2, **settings))
    assert np.abs(frames[1].rgb() - shown(picture).astype(int)).mean() < 3


@pytest.mark.parametrize("matrix", [8, 10, 14])
def test_a_rare_colour_matrix_keeps_the_brightness(matrix, tmp_path):
    path = write_clip(tmp_path / "a.mkv", [np.full((16, 16, 3), 99, np.uint8)], "ffv1")
    (frame,), _ = read(path)
    frame.stored.colorspace = matrix
    assert frame.rgb() == pytest.approx(99, abs=2)


def test_sampling_goes_by_time(tmp_path):
    ticks = [*range(30), 95, 96, 97, 100]
    path = write_clip(tmp_path / "a.mkv", moving_bar(34), rate=30, ticks=ticks)
    assert [frame.index for frame in read(path, 3)[0]] == [0, 10, 20, 30, 33]
    assert len(read(path, 30)[0]) == 34


@pytest.mark.parametrize("fps", [None, 0.1])
def test_a_written_video_keeps_timing_and_colour(fps, tmp_path):
    ticks = [0, 1, 2, 40, 41, 300, 610, 619]
    frames, _ = read(write_clip(tmp_path / "a.mkv", moving_bar(8), rate=10, ticks=ticks), fps)
    with write_video(tmp_path / "b.mp4") as add:
        for frame in frames:
            add(np.full((31 + frame.index, 45, 3), (0, 230, 118), np.uint8), frame)
    with av.open(str(tmp_path / "b.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert container.duration / av.time_base == pytest.approx(62)
    assert times(decoded(tmp_path / "b.mp4")) == [frame.time for frame in frames]
    assert read(tmp_path / "b.mp4")[0][-1].rgb()[9, 9] == pytest.approx((0, 230, 118), abs=4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that are not UTF-8")
def test_any_name_can_be_written_and_read(tmp_path):
    frames, _ = read(write_clip(tmp_path / "a.mp4", moving_bar(3)))
    with write_video(path := tmp_path / os.fsdecode(b"caf\xe9?#.mp4")) as add:
        for frame in frames:
            add(frame.rgb(), frame)
    assert len(read(path)[0]) == 3


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
def test_frames_that_sampling_drops_need_not_be_decoded(name, codec, tmp_path):
    path = write_clip(
        tmp_path / name, moving_bar(60), codec, encoder={"bf": str(3 * (codec != "mjpeg"))}
    )
    (expected, _), quick = read(path, 4), list(read_video(path, 4))
    assert [frame.time for frame in quick] == times(expected)
    assert all(np.array_equal(a.rgb(), b.rgb()) for a, b in zip(quick, expected, strict=True))
    assert quick[-1].index < expected[-1].index
