"""`passerby serve` and `passerby models`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from passerby.model_file import read_model


def serve(
    host: Annotated[str | None, typer.Option(help="Where to listen. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8000.")] = None,
    model: Annotated[
        str | None, typer.Option(help="A name or a model file to serve as the default of its kind.")
    ] = None,
    models_dir: Annotated[Path | None, typer.Option(help="A folder of extra models.")] = None,
    zmq: Annotated[
        str | None,
        typer.Option(
            metavar="ENDPOINT", help="Also be Frigate's detector, e.g. on tcp://127.0.0.1:5555."
        ),
    ] = None,
    cameras: Annotated[
        Path | None, typer.Option(help="A cameras.toml: watch them, and send their events on.")
    ] = None,
) -> None:
    """Start the HTTP service. PASSERBY_* environment variables set the rest."""
    from ..service.application import serve as run
    from ..settings import Settings

    files, default = [], {"detector": model}
    if model and (file := Path(model)).is_file():
        files, default = [file], {str(read_model(file, arrays=False).get("kind")): file.stem}
    given = {"host": host, "port": port, "models_dir": models_dir, "zmq": zmq, "cameras": cameras}
    run(Settings.read(**given, **default), *files)


def models(
    prepare: Annotated[
        bool, typer.Option("--prepare", help="Also compile their kernels, so no first use waits.")
    ] = False,
) -> None:
    """List the bundled models, and those in PASSERBY_MODELS_DIR."""
    from passerby import Classifier

    from ..catalog import Catalog

    folder = os.environ.get("PASSERBY_MODELS_DIR")
    catalog = Catalog(Path(folder) if folder else None)
    for problem in catalog.damaged.values():
        print(f"passerby: left out: {problem}", file=sys.stderr)
    width = max(map(len, catalog.models))
    for name, info in catalog.models.items():
        about = info.description or ", ".join(info.labels)
        print(f"{name:{width}}  {info.kind:10}  {info.size_bytes / 1e6:4.1f} MB  {about}")
        if prepare and info.kind == "detector":
            catalog.loading_for_cameras(name).result()
        elif prepare:
            catalog.loading(name, Classifier).result()
