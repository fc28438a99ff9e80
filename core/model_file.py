"""The model file: safetensors, with the model's structure as JSON in its metadata.

Loading runs no code from the file. docs/architecture.md describes the format.
"""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from .errors import ModelError
from .files import write_atomically
from .migrations import MIGRATIONS

FORMAT_VERSION = 3
_METADATA_KEY = "passerby"


def write_model(path: Path, model: dict[str, Any]) -> None:
    """Save nested dictionaries and lists of arrays and JSON values."""
    tensors: dict[str, np.ndarray] = {}

    def set_arrays_aside(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            tensors[name] = value
            return {"$tensor": name}
        if isinstance(value, dict):
            return {k: set_arrays_aside(v, f"{name}.{k}") for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [set_arrays_aside(v, f"{name}.{k}") for k, v in enumerate(value)]
        return value

    structure = set_arrays_aside(model, "model")
    header = {
        "format_version": FORMAT_VERSION,
        "crc32": _checksum(structure, tensors),
        "model": structure,
    }
    write_atomically(path, safetensors.numpy.save(tensors, {_METADATA_KEY: json.dumps(header)}))


def read_model(path: Path, *, arrays: bool = True) -> dict[str, Any]:
    """What `write_model` saved, in today's format. Without `arrays`, only the header is read."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = _header(path, file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in list(file.keys()) if arrays}
        model = header["model"]
        if arrays:
            if header["crc32"] != _checksum(model, tensors):
                raise ModelError(f"{path} is damaged: its checksum does not match")
            model = json.loads(
                json.dumps(model),
                object_hook=lambda item: tensors[item["$tensor"]] if "$tensor" in item else item,
            )
        for version in range(header["format_version"], FORMAT_VERSION):
            model = MIGRATIONS[version](model)
        return dict(model)
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error}") from error
    except (
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise ModelError(f"{path} is damaged or is not a model file: {error}") from error


def read_checksum(path: Path) -> int:
    """What tells one valid model file from another."""
    with safe_open(path, framework="numpy") as file:
        return _header(path, file.metadata() or {})["crc32"]


def _header(path: Path, metadata: dict[str, str]) -> dict[str, Any]:
    if _METADATA_KEY not in metadata:
        raise ModelError(f"{path} is a safetensors file, but not a Passerby model")
    header = json.loads(metadata[_METADATA_KEY])
    if header["format_version"] not in (*MIGRATIONS, FORMAT_VERSION):
        raise ModelError(
            f"{path} has format version {header['format_version']} and this release reads "
            f"up to version {FORMAT_VERSION}: upgrade Passerby"
        )
    return header


def _checksum(structure: Any, tensors: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(structure).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].tobytes(), checksum)
    return checksum
