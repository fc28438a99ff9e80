"""A job loses no file, skips no input, and keeps no stale result. These run in this process."""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from clips import decoded, moving_bar, spoil, write_clip
from PIL import Image

from passerby import Detections, Detector, OptionError
from passerby.app.cli.applying import detect
from passerby.files import replacing, write_atomically

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs pipes, links and limits")


@pytest.fixture(autouse=True)
def seen(tmp_path, monkeypatch):
    """The widths of the images that were looked at. One of width 13 interrupts the job, once."""
    widths = []

    def look(self, image, **_):
        if isinstance(image, Path):
            with Image.open(image) as opened:
                image = np.asarray(opened)
        widths.append(width := image.shape[1])
        if width == 13 and widths.count(13) == 1:
            raise KeyboardInterrupt
        notice = "the work limit raised min_height to 70" if width > 99 else None
        one, box = np.ones(1), np.array([[1.0, 1, 9, 9]])
        return Detections(box, one, one, np.zeros(1, int), self.labels, (width, 20), 50, notice)

    monkeypatch.setattr(Detector, "detect", look)
    monkeypatch.chdir(tmp_path)
    return widths


def photo(name, width=20):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (width, 20)).save(name, "BMP" if name.endswith("bmp") else "PNG")


def run(*paths, out="out.jsonl", draw=None, **options):
    """The lines, if `out` holds lines."""
    try:
        detect([*map(Path, paths)], "person-fast", Path(out), draw and Path(draw), **options)
        failed = False
    except typer.Exit:
        failed = True
    if out.endswith(".jsonl"):
        lines = [json.loads(line) for line in Path(out).read_text().splitlines()]
        assert failed == any("error" in line for line in lines)
        return lines


def refused(*paths, **options):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(OptionError, match=r"left as it is|overwrite the input"):
        run(*paths, **options)
    assert contents() == before


def test_another_cameras_photo_is_not_replaced():
    photo("a/1.png")
    photo("b/1.png")
    refused("a", draw="b")


def test_originals_in_the_drawing_folder_are_inputs():
    photo("photos/1.png")
    photo("photos/best/2.png")
    write_clip(Path("photos/3.mp4"), moving_bar(1))
    first = run("photos", draw="photos/best")
    assert [Path(line["file"]).name for line in first] == ["1.png", "3.mp4", "2.png"]
    assert run("photos", draw="photos/best") == first
    photo("photos/best/1.png")
    refused("photos", draw="photos/best")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.json", "drawn/1.png"])
def test_an_output_is_replaced_until_somebody_edits_it(name):
    photo("1.png")
    options = {"out": name} if name.startswith("out") else {"draw": "drawn"}
    run("1.png", **options)
    run("1.png", **options)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[:30] + b"~" + content[31:])
    refused("1.png", **options)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.job", "out.csv.partial.jsonl"])
def test_a_users_file_that_looks_like_ours_is_kept(name):
    photo("1.png")
    Path(name).write_text('{"file": "1.png", "people": 3}\n')
    refused("1.png", out="out.csv", restart=True)


def interrupt(**options):
    for name, width in zip("abcd", (10, 11, 12, 13), strict=True):
        photo(f"in/{name}.bmp", width)
    with pytest.raises(KeyboardInterrupt):
        run("in", **options)


def test_an_unfinished_job_does_not_vouch_for_a_users_file():
    interrupt()
    Path("out.jsonl").write_text('{"file": "in/a.bmp", "people": 3}\n')
    refused("in")


def swap_keeping_size_and_date():
    before = Path("in/b.bmp").stat()
    Image.new("RGB", (20, 11)).resize((11, 20)).point(lambda _: 9).save("in/b.bmp")
    os.utime("in/b.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        (lambda: None, [13]),
        (lambda: photo("in/b.bmp", 30), [12, 13, 30]),
        (lambda: Path("in/b.bmp").unlink(), [12, 13]),
        (lambda: photo("in/bb.bmp", 30), [12, 13, 30]),
        pytest.param(swap_keeping_size_and_date, [11, 12, 13], marks=posix),
    ],
)
def test_a_resumed_job_equals_a_fresh_one(change, redone, seen):
    interrupt()
    change()
    lines = run("in")
    assert sorted(seen[4:]) == redone
    assert lines == run("in", out="fresh.jsonl")


def test_a_resumed_job_draws_what_is_missing():
    interrupt(draw="drawn")
    Path("drawn/a.bmp.jpg").unlink()
    assert len(run("in", draw="drawn")) == len(list(Path("drawn").iterdir())) == 4


@posix
def test_a_full_disk_leaves_no_video():
    import resource

    write_clip(Path("a.mp4"), np.random.default_rng(0).integers(0, 256, (9, 96, 96, 3), np.uint8))
    run("a.mp4", draw="whole")
    size, limits = Path("whole/a.mp4").stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in size // 2, size - 100, size - 10:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                run("a.mp4", draw="drawn")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not list(Path("drawn").iterdir())


@posix
def test_only_abandoned_parts_are_removed(tmp_path):
    (tmp_path / "alias").symlink_to(".")
    with replacing(tmp_path / "a.txt") as live:
        live.write_text("a")
        (tmp_path / ".passerby-0123abcd.partial.mp4").write_text("left by a killed job")
        write_atomically(tmp_path / "alias" / "b.txt", b"b")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "alias", "b.txt"]


@posix
def test_everything_on_a_card_is_read_or_counted(capsys, monkeypatch):
    photo("card/no extension")
    photo("card/locked/1.png")
    photo("card/.trash/1.png")
    Image.new("RGB", (20, 20)).save("card/raw.nef", "TIFF")
    write_clip(Path("card/a.dat"), moving_bar(2), format="mpegts")
    write_clip(Path("card/b.mjpg"), moving_bar(3), "mjpeg")
    Path("card/notes.txt").write_text("some notes\n" * 500)
    Path("card/broken.dav").write_text("no video")
    os.mkfifo("card/pipe")
    os.mkfifo("card/pipe.jpg")
    Path("card/loop.jpg").symlink_to("loop.jpg")
    Path("card/up").symlink_to(".")

    def locking(listing):  # file modes do not stop root
        def locked(path):
            if Path(path).name == "locked":
                raise PermissionError(13, "Permission denied")
            return listing(path)

        return locked

    monkeypatch.setattr(os, "scandir", locking(os.scandir))
    monkeypatch.setattr(os, "listdir", locking(os.listdir))
    lines = run("card", draw="drawn")
    found = [(Path(line["file"]).name, "error" in line) for line in lines]
    assert found == [
        *[("a.dat", False)] * 2,
        *[("b.mjpg", False)] * 3,
        ("broken.dav", True),
        ("loop.jpg", True),
        ("no extension", False),
        ("pipe.jpg", True),
        ("locked", True),
    ]
    assert "Permission denied" in lines[-1]["error"]
    assert capsys.readouterr().err.splitlines()[-2:] == [
        "passed over 1 (hidden): card/.trash",
        "passed over 3 (neither image nor video): card/notes.txt, card/pipe, card/raw.nef",
    ]


def test_sampled_frames_and_gaps_have_their_time():
    spoil(write_clip(Path("a.mp4"), moving_bar(40), rate=10), 19)
    lines = run("a.mp4", fps=1, draw="drawn")
    assert [(line.get("frame"), line["time"], "error" in line) for line in lines] == [
        (0, 0, False),
        (10, 1, False),
        (None, 1.9, True),
        (19, 2, False),
        (29, 3, False),
    ]
    assert [frame.time for frame in decoded("drawn/a.mp4")] == [0, 1, 2, 3]


def test_every_output_tells_of_a_raised_min_height(capsys):
    for name, width in ("a", 20), ("b", 100), ("c", 100):
        photo(f"in/{name}.png", width)
    assert ["notice" in line for line in run("in", draw="drawn")] == [False, True, True]
    assert capsys.readouterr().err.count("raised min_height to 70") == 1
    with Image.open("drawn/b.png") as drawn:
        assert drawn.getpixel((0, 19)) == (255, 255, 255)
    run("in", out="out.json")
    run("in", out="out.csv")
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    for results in json.loads(Path("out.json").read_text()), rows:
        assert [bool(result.get("notice")) for result in results] == [False, True, True]
