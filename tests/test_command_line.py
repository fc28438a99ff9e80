import csv
import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from clips import decoded, write_clip
from PIL import Image
from running import COMMAND, passerby, started, wait_for
from shapes import draw_patches, draw_scene, draw_scenes


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def line_count(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "in"
    draw_scenes(root / "a", 2, 0)
    draw_scenes(root / "b", 1, 1)
    (root / "a" / "scène_01.png").rename(root / "a" / "LOUD.PNG")
    (root / "b" / "broken.jpg").write_text("no image")
    (root / "notes.txt").write_text("no image")
    return root


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("video") / "clip.AVI", np.random.default_rng(0)
    return write_clip(path, (draw_scene(rng)[0] for _ in range(600)), "mjpeg", rate=10)


@pytest.fixture(scope="module")
def video_lines(video, shapes_model):
    return passerby("detect", video, "--model", shapes_model).stdout


def test_a_folder_goes_on_past_an_unreadable_file(folder, shapes_model):
    lines = lines_of(
        passerby("detect", folder, "gone.mp4", "--model", shapes_model, status=1).stdout
    )
    assert [len(line.get("detections", ())) for line in lines] == [2, 2, 0, 2, 0]
    assert [set(line) for line in lines[2::2]] == [{"file", "error"}] * 2


def test_drawing_mirrors_the_folders_and_spares_the_inputs(folder, shapes_model):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert "overwrite the input" in passerby("detect", folder, "--draw", folder, status=2).stderr
    for _ in range(2):  # the second run must not take the first one's pictures for inputs
        passerby("detect", folder, "--model", shapes_model, "--draw", folder / "drawn", status=1)
    drawn = sorted(
        path.relative_to(folder / "drawn").as_posix() for path in (folder / "drawn").rglob("*.*")
    )
    assert drawn == ["a/LOUD.PNG", "a/scène_00.png", "b/scène_00.png"]
    assert (np.asarray(Image.open(folder / "drawn" / drawn[0])) == (0, 230, 118)).all(axis=2).any()
    assert {path: path.read_bytes() for path in before} == before


def test_coco_and_csv_hold_the_same_boxes_and_names_stay_text(folder, shapes_model):
    (folder / "a").rename(folder / "=1+1")
    for name in "out.jsonl", "out.json", "out.csv", "out.json", "out.csv":
        passerby(
            "detect", ".", "--model", shapes_model, "--out", f"../{name}", status=1, cwd=folder
        )
    root = folder.parent
    lines = lines_of((root / "out.jsonl").read_text())
    boxes = [list(found["box"].values()) for line in lines for found in line.get("detections", ())]
    rows = list(csv.DictReader((root / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [result["bbox"] for result in json.loads((root / "out.json").read_text())] == boxes
    assert [
        [float(row[k]) for k in ("x", "y", "width", "height")] for row in rows if row["x"]
    ] == boxes
    assert rows[0]["file"].startswith("'=1+1")
    assert sorted(path.name for path in root.glob("out*")) == ["out.csv", "out.json", "out.jsonl"]


def test_a_file_that_holds_no_results_is_not_overwritten(shapes):
    before = shapes.read_bytes()
    passerby("detect", shapes.parent, "--out", shapes, status=2)
    passerby("evaluate", shapes.parent, "--save-detections", shapes, status=2)
    assert shapes.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_an_interrupted_job_resumes(stop, video, video_lines, shapes_model, tmp_path):
    out = tmp_path / "out.jsonl"
    arguments = "detect", video, "--model", shapes_model, "--out", out, "--draw", tmp_path / "drawn"
    # A shell's background job inherits an order to ignore Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with started([*COMMAND, *arguments], preexec_fn=heed) as process:
        wait_for(lambda: line_count(out) > 20)
        process.send_signal(getattr(signal, stop))
        process.wait()
    assert line_count(out) < 600
    with out.open("a") as file:
        file.write('{"file": "a line cut sh')
    assert "unfinished job" in passerby(*arguments, "--min-confidence", 0.9, status=2).stderr
    passerby(*arguments)
    assert out.read_text() == video_lines
    assert [line["frame"] for line in lines_of(video_lines)] == list(range(600))
    (drawn,) = (tmp_path / "drawn").iterdir()  # and nothing that the killed run left
    assert (drawn.name, len(decoded(drawn))) == ("clip.AVI.mp4", 600)


def test_half_a_video_is_reported(video, shapes_model, tmp_path):
    (tmp_path / "half.avi").write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    lines = lines_of(passerby("detect", tmp_path, "--model", shapes_model, status=1).stdout)
    assert 250 < len(lines) < 350
    assert "cut short" in lines[-1]["error"]


@contextmanager
def dask_node(kind, folder, bare=False):
    """A scheduler or a worker on loopback, and the scheduler's address. A bare one lacks us."""
    hide = "import sys; sys.modules.update(passerby=None); " if bare else ""
    command = [sys.executable, "-c", f"{hide}import dask.__main__ as dask; dask.main()", kind]
    file = folder / "scheduler"
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0".split()  # noqa: SIM905
    own = ("--port", 0) if kind == "scheduler" else ("--no-nanny", "--nthreads", 1)
    with started([*command, *local, "--scheduler-file", file, *own], cwd=folder) as process:
        yield process, json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]


def test_a_dask_cluster_gives_the_local_results_though_a_worker_dies(
    video, video_lines, folder, shapes_model, tmp_path
):
    out = tmp_path / "out.jsonl"
    local = passerby("detect", folder, "--model", shapes_model, status=1).stdout
    arguments = "detect", video, folder, "--model", shapes_model, "--out", out
    with (
        dask_node("scheduler", tmp_path, bare=True) as (_, address),
        dask_node("worker", tmp_path) as (victim, _),
        dask_node("worker", tmp_path),
        started([*COMMAND, *arguments, "--scheduler", address]) as job,
    ):
        wait_for(lambda: line_count(out) > 100)
        victim.kill()
        assert line_count(out) < 600
        assert job.wait(120) == 1
    assert out.read_text() == video_lines + local


def test_a_dask_cluster_that_cannot_work_says_why(folder, tmp_path):
    impatient = "from passerby.app.batch import cluster; cluster._WORKERLESS_SECONDS = 0; "
    command = [sys.executable, "-c", f"{impatient}from passerby.app.cli.main import main; main()"]
    with dask_node("scheduler", tmp_path) as (_, address):
        arguments = "detect", folder, "--model", "person-fast", "--scheduler", address
        alone = subprocess.run([*command, *arguments], capture_output=True, text=True)
        assert (alone.returncode, "has no workers" in alone.stderr) == (2, True)
        with dask_node("worker", tmp_path, bare=True):
            assert "worker needs this version of Passerby" in passerby(*arguments, status=2).stderr


def test_evaluate_saves_detections_and_scores_them_alike(shapes, shapes_model, tmp_path):
    saved, plot = tmp_path / "found.json", tmp_path / "curve.png"
    report = passerby(
        "evaluate", shapes, "--model", shapes_model, "--save-detections", saved, "--plot", plot
    ).stdout
    assert json.loads(report)["average_precision_50"] > 0.9
    assert passerby("evaluate", shapes, "--detections", saved).stdout == report
    with Image.open(plot) as picture:
        assert picture.size == (640, 480)


def test_train_classify_and_evaluate_on_class_folders(tmp_path):
    draw_patches(tmp_path / "set" / "train", 20, 0)
    unseen, model = (
        draw_patches(tmp_path / "set" / "test", 5, 1),
        tmp_path / "new" / "my model.safetensors",
    )
    said = passerby("train", tmp_path / "set", "--out", model).stdout
    assert "Accuracy on 4 held-back patches" in said
    assert f"passerby serve --model '{model}'" in said
    report = passerby(
        "evaluate", tmp_path / "set", "--model", model, "--plot", tmp_path / "a.svg"
    ).stdout
    assert (json.loads(report)["images"], json.loads(report)["accuracy"]) == (10, 1)
    assert [
        line["label"]
        for line in lines_of(passerby("classify", unseen / "ring", "--model", model).stdout)
    ] == ["ring"] * 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("detect a.jpg --model person-patch", "choose a detector: person"),
        ("detect a.jpg --min-confidence 2", "min_confidence"),
        ("detect .", "found no images"),
        ("detect a.mp4 --fps 0", "--fps"),
        ("train absent.json --out a.safetensors", "cannot read absent.json"),
        ("train . --out a.json", "must end in .safetensors"),
        ("evaluate .", "no COCO, Pascal VOC or YOLO"),
    ],
)
def test_mistakes_get_one_clear_line(arguments, cause, tmp_path):
    (message,) = passerby(*arguments.split(), status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in message
