"""What was read and what was left out, in a few lines."""

from collections import defaultdict

import numpy as np

from .dataset import Dataset, Origin, PatchSet

FEW = 5  # examples of each reason for skipping
_MOST_CLASSES = 20


def summary(data: Dataset | PatchSet) -> list[str]:
    """The format, the splits, and the counts and sizes of images and of each class's objects."""
    if isinstance(data, PatchSet):
        totals, counts = count(len(data.paths), "image"), np.bincount(data.classes).tolist()
        classes = [f"{k}: {count(n, 'image')}" for k, n in zip(data.labels, counts, strict=True)]
    else:
        totals, classes = _images(data), _classes(data)
    if len(classes) > _MOST_CLASSES + 1:
        classes[_MOST_CLASSES:] = [f"and {len(classes) - _MOST_CLASSES} more classes"]
    return [*map(_origin, data.origins), f"  {totals}", *(f"  {line}" for line in classes)]


def grouped(notes: list[str], examples: int | None = None) -> list[str]:
    """Notes on what was skipped, under their reasons, with at most `examples` for each."""
    groups = defaultdict(list)
    for note in notes:
        where, _, rest = note.partition(": ")
        why, _, detail = rest.partition(": ")
        groups[why].append(f"    {where}: {detail}".removesuffix(": "))
    lines = []
    for why, cases in sorted(groups.items(), key=lambda group: -len(group[1])):
        shown = cases[:examples]
        lines += [f"  skipped {len(cases):,}: {why}", *shown]
        lines += [f"    and {len(cases) - len(shown):,} more"] * (len(shown) < len(cases))
    return lines


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _origin(origin: Origin) -> str:
    others = ", ".join(name or "images in none" for name in origin.other_splits)
    split = (
        f"split {origin.split}" if origin.split else "images in no split" if others else "no splits"
    )
    return f"{origin.source}: {origin.format}, {split}" + (f" (also {others})" if others else "")


def _images(data: Dataset) -> str:
    sizes = sorted({scene.size for scene in data.scenes if all(scene.size)}, key=np.prod)
    ends = " to ".join("{}x{}".format(*size) for size in dict.fromkeys(sizes[:1] + sizes[-1:]))
    empty = sum(not (len(scene.boxes) or scene.incomplete) for scene in data.scenes)
    return f"{count(len(data.scenes), 'image')}{ends and f' of {ends}'}, {empty:,} without objects"


def _classes(data: Dataset) -> list[str]:
    """The commonest first."""
    boxes = np.concatenate([scene.boxes for scene in data.scenes])
    classes = np.concatenate([scene.classes for scene in data.scenes])
    ignored = np.concatenate([scene.ignored for scene in data.scenes])
    images = np.repeat(np.arange(len(data.scenes)), [len(scene.boxes) for scene in data.scenes])
    lines = []
    for k in np.argsort(-np.bincount(classes[~ignored], minlength=len(data.labels)), kind="stable"):
        own, regions = (classes == k) & ~ignored, np.count_nonzero((classes == k) & ignored)
        line = f"{data.labels[k]}: {count(own.sum(), 'object')}"
        if own.any():
            heights, (width, height) = boxes[own, 3], np.median(boxes[own, 2:], axis=0)
            line += (
                f" in {count(len(set(images[own])), 'image')}, {heights.min():.0f} to "
                f"{heights.max():.0f} px tall, median {width:.0f}x{height:.0f}"
            )
        lines.append(line + (f", and {regions:,} ignored" if regions else ""))
    return lines
