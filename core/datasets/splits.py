"""The parts of a data set, and which of them to learn from and to measure on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..errors import DataError
from .dataset import Dataset, PatchSet

Purpose = Literal["train", "test"]

_NAMES = {"trainval": "trainval", "train": "train", "training": "train"}
_NAMES |= {"test": "test", "testing": "test", "val": "val", "valid": "val", "validation": "val"}
# A folder called obj_train_data is a split, and one called train_station is not.
_FILLERS = {"obj", "data", "dataset", "set", "images", "imgs", "img", "labels", "annotations"}


@dataclass(frozen=True, eq=False)
class Split:
    name: str  # "" for what lies in no split
    format: str
    files: Sequence[Path]
    read: Callable[[Sequence[Path]], Dataset | PatchSet]
    listed: bool = False  # whether `files` come from a list, which may overlap another split's
    notes: tuple[str, ...] = ()


def split_named(name: str, *, among_others: bool = False) -> str:
    """The usual name of the split that a name speaks of, or ""."""
    words = set(re.findall(r"[^\W\d_]+", name.casefold()))
    named = {_NAMES[word] for word in words & _NAMES.keys()}
    if named == {"train", "val"}:
        named = {"trainval"}
    plain = among_others or words <= _NAMES.keys() | _FILLERS
    return named.pop() if plain and len(named) == 1 else ""


def split_of(file: Path, root: Path, *, by_name: bool = False) -> str:
    """The split that a file's folders below `root` speak of, or `by_name` its own name."""
    folders = file.parent.relative_to(root).parts if file.is_relative_to(root) else ()
    own = split_named(file.stem, among_others=True) if by_name else ""
    return own or next(filter(None, map(split_named, folders)), "")


def choose(splits: list[Split], source: Path, purpose: Purpose, name: str | None = None) -> Split:
    """The split called `name`, or else one for `purpose`. Training and test images stay apart."""
    named = {split.name: split for split in splits}
    listing = ", ".join(split.name for split in splits if split.name and split.files) or "none"
    learnt = next((named[n] for n in ("trainval", "train", "") if n in named), None)
    held = next((named[n] for n in ("test", "val") if n in named and named[n].files), None)
    if learnt and held and learnt.listed:
        shared = set(learnt.files) & set(held.files)
        if shared == set(learnt.files):
            held = None
        elif shared:
            notes = (f"{file}: also in the split '{held.name}'" for file in sorted(shared))
            files = [file for file in learnt.files if file not in shared]
            learnt = replace(learnt, files=files, notes=(*learnt.notes, *notes))
    if name is not None:
        if chosen := named.get(name) or named.get(split_named(name) or name):
            return learnt if learnt and learnt.name == chosen.name else chosen
        raise DataError(f"{source} has no split '{name}'. Its splits: {listing}")
    if purpose == "train":
        chosen = learnt or (splits[0] if len(splits) == 1 and not splits[0].listed else None)
    else:
        unsplit = len(splits) == 1 and splits[0].name not in ("train", "trainval")
        chosen = held or (splits[0] if unsplit else None)
    if chosen is None:
        wanted = "train split" if purpose == "train" else "test or val images of its own"
        why = "".join(f" ({split.notes[0]})" for split in splits if split.notes and not split.files)
        raise DataError(f"{source} has no {wanted}{why}. Name a split with --split: {listing}")
    return chosen
