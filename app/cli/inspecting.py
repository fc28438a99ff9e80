"""`passerby inspect`, and the same summary for the commands that read labelled data."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from passerby import DataError, OptionError
from passerby.datasets.coco import is_own_coco, write_coco
from passerby.datasets.dataset import Dataset, PatchSet
from passerby.datasets.drawing import draw_scene
from passerby.datasets.reading import Source
from passerby.datasets.scenes import upright_scenes, usable_scenes
from passerby.datasets.summary import FEW, grouped, summary
from passerby.files import replacing

from .console import prepare_output, progress_bars

Split = Annotated[str | None, typer.Option(help="The split to read, such as train, val or test.")]
Check = Literal["nothing", "images", "boxes"]


def inspect(
    data: Annotated[Path, typer.Argument(help="An annotation file, a folder or a zip file.")],
    split: Split = None,
    draw: Annotated[
        Path | None, typer.Option(help="A folder for copies of the images with their boxes.")
    ] = None,
    coco: Annotated[Path | None, typer.Option(help="Write what was read as a COCO file.")] = None,
    every: Annotated[bool, typer.Option("--all", help="List all that was skipped.")] = False,
) -> None:
    """Show what is read from labelled data, and what is skipped.

    It shows every split, unless one is named, drawn or written. The default for that is train.
    """
    if coco:
        prepare_output(coco, data)
        if coco.exists() and not is_own_coco(coco):
            raise OptionError(f"{coco} may hold labels of your own, so it is not overwritten")
    source = Source(data)
    names = [each.name for each in source.splits if each.files and not (split or draw or coco)]
    names.sort(key=lambda name: not name.startswith("train"))
    for name in names if names else [split]:
        read = source.read("train", name)
        if (draw or coco) and isinstance(read, PatchSet):
            raise DataError(f"{data} has a folder for each class, but no boxes")
        examples = None if every else FEW
        try:
            checked = _checked(read, "boxes")
        except DataError as error:  # the labels alone are still worth seeing
            if draw:
                raise
            checked = read
            print(f"passerby: {error}", file=sys.stderr)
        print(*summary(checked), *grouped(checked.skipped, examples), sep="\n")
    if isinstance(checked, Dataset) and draw:
        _draw(checked, draw)
    if isinstance(checked, Dataset) and coco:
        write_coco(coco, checked, source.finder.root if source.is_zip else None)


@contextmanager
def announced(
    data: Dataset | PatchSet, overflow: Path | None = None, check: Check = "boxes"
) -> Iterator[Dataset | PatchSet]:
    """Summarise the data on standard error, and afterwards what more was skipped.

    If that leaves some notes out, all of them go to the file `overflow`.
    """
    data = _checked(data, check)
    print(*summary(data), *grouped(data.skipped, FEW), sep="\n", file=sys.stderr)
    said = len(data.skipped)
    try:
        yield data
    finally:
        for line in grouped(data.skipped[said:], FEW):
            print(line, file=sys.stderr)
        if overflow and (lines := grouped(data.skipped)) != grouped(data.skipped, FEW):
            overflow.write_text("\n".join(lines) + "\n", "utf-8", "backslashreplace")
            print(f"All that was skipped is listed in {overflow}", file=sys.stderr)


def _checked(data: Dataset | PatchSet, check: Check) -> Dataset | PatchSet:
    if isinstance(data, PatchSet) or check == "nothing":
        return data
    with progress_bars() as progress:
        return (usable_scenes if check == "boxes" else upright_scenes)(data, progress)


def _draw(dataset: Dataset, folder: Path) -> None:
    """Each copy keeps its place below the images' common folder, and gains .jpg."""
    paths = [scene.path.parent.resolve() / scene.path.name for scene in dataset.scenes]
    homes = {path.parent for path in paths}
    common = os.path.commonpath(list(homes))
    copies = [folder.resolve() / f"{path.relative_to(common)}.jpg" for path in paths]
    if homes & {copy.parent for copy in copies}:
        raise OptionError(f"--draw: {folder} holds the data's own images: name another folder")
    with progress_bars() as progress:
        for done, (scene, copy) in enumerate(zip(dataset.scenes, copies, strict=True), 1):
            copy.parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy) as partial:
                draw_scene(scene, dataset.labels).save(partial, quality=90)
            progress("Drawing", done, len(copies))
