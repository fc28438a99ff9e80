"""`passerby detect` and `passerby classify`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from passerby import Classifier, Detector, OptionError
from passerby.classification.classifier import ClassifyOptions
from passerby.detection.options import DEFAULT_MIN_CONFIDENCE, DetectOptions
from passerby.loading import load_as, model_path
from passerby.model_file import read_checksum

from ..batch.cluster import dask_runner
from ..batch.executors import Task, local_runner
from ..batch.inputs import Inputs, find_inputs
from ..batch.job import run_job
from ..batch.pictures import Pictures
from ..batch.results import Results, ResultsFile
from .console import progress_bars, report_passed_over


def described(option: str) -> Any:
    """A command-line option with the library's own description."""
    flag = f"--{option.replace('_', '-')}"
    return typer.Option(flag, help=DetectOptions.model_fields[option].description)


Paths = Annotated[list[Path], typer.Argument(help="Images, videos, or folders of them.")]
ModelName = Annotated[str, typer.Option(help="A bundled model's name, or a model file.")]
Out = Annotated[
    Path | None,
    typer.Option(help="A .jsonl, .json (COCO) or .csv file. An interrupted job resumes."),
]
Fps = Annotated[
    float | None, typer.Option(help="Frames to look at for each second of video. Default: all.")
]
Restart = Annotated[bool, typer.Option("--restart", help="Drop an unfinished job's results.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask scheduler to use.")]


def detect(
    paths: Paths,
    model: ModelName = "person",
    out: Out = None,
    draw: Annotated[Path | None, typer.Option(help="A folder for annotated copies.")] = None,
    patch_map: Annotated[
        bool, typer.Option("--patch-map", help="Draw a Hausdorff model's patch probabilities too.")
    ] = False,
    min_confidence: Annotated[float, described("min_confidence")] = DEFAULT_MIN_CONFIDENCE,
    min_height: Annotated[float | None, described("min_height")] = None,
    max_height: Annotated[float | None, described("max_height")] = None,
    nms_threshold: Annotated[float | None, described("nms_threshold")] = None,
    max_detections: Annotated[int | None, described("max_detections")] = None,
    roi: Annotated[str | None, described("roi")] = None,
    labels: Annotated[str | None, described("labels")] = None,
    views: Annotated[str | None, described("views")] = None,
    exhaustive: Annotated[bool, described("exhaustive")] = False,
    fps: Fps = None,
    restart: Restart = False,
    scheduler: Scheduler = None,
) -> None:
    """Find objects: one JSON line for each image or frame. Exit status 1 if any failed."""
    options = {
        name: value for name, value in locals().items() if name in DetectOptions.model_fields
    }
    DetectOptions.parse(options)
    if patch_map and not draw:
        raise OptionError("--patch-map needs --draw")
    detector, inputs = load_as(Detector, model), find_inputs(paths, fps, draw)
    pictures = Pictures(draw, inputs.sources, detector, patch_map) if draw else None
    _run(Task(detector, model, options), inputs, out, restart, scheduler, pictures)


def classify(
    paths: Paths,
    model: ModelName = "person-patch",
    out: Annotated[Path | None, typer.Option(help="A .jsonl or .csv file.")] = None,
    roi: Annotated[str | None, typer.Option(help="Classify only left,top,right,bottom.")] = None,
    fps: Fps = None,
    restart: Restart = False,
    scheduler: Scheduler = None,
) -> None:
    """Name what each patch shows: one JSON line for each. Exit status 1 if any failed."""
    ClassifyOptions.parse({"roi": roi})
    if out and out.suffix.lower() == ".json":
        raise OptionError("--out: COCO results need boxes; use .jsonl or .csv")
    task = Task(load_as(Classifier, model), model, {"roi": roi})
    _run(task, find_inputs(paths, fps), out, restart, scheduler, None)


def _run(
    task: Task,
    inputs: Inputs,
    out: Path | None,
    restart: bool,
    scheduler: str | None,
    pictures: Pictures | None,
) -> None:
    model_file = model_path(task.name)
    task = task._replace(name=model_file.stem)
    job = {
        "model": read_checksum(model_file),
        "options": task.options,
        "paths": list(map(str, inputs.paths)),
        "fps": inputs.fps,
        "draw": pictures and [str(pictures.folder), pictures.patch_map],
    }
    lone_image = len(inputs.sources) == 1 and not inputs.sources[0].frames
    running = (
        dask_runner(task, scheduler) if scheduler else local_runner(task, lone_image=lone_image)
    )
    # Bars and results would garble each other on one terminal.
    with running as runner, progress_bars(wanted=bool(out) or not sys.stdout.isatty()) as progress:
        results = ResultsFile(out, job, task.model.labels, restart) if out else Results()
        run_job(inputs, runner, results, pictures, progress)
    report_passed_over(inputs.passed_over)
    if results.errors:
        raise typer.Exit(1)
