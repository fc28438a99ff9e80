"""The manual's examples run as they are written, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import cv2
import pytest
from clips import write_clip
from running import COMMAND
from shapes import draw_patches

from passerby.app.cameras.config import CamerasFile
from passerby.app.settings import Settings
from passerby.records import merged
from passerby.training.detector.recipe import DetectorRecipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/*.md"))]
BLOCK = re.compile(r"^(<!-- not run.*\n)?```(\w+)\n((?s:.*?))^```", re.MULTILINE)


def examples(page, language):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [code for skipped, kind, code in blocks if kind == language and not skipped]


def pages_with(language):
    pages = [page for page in PAGES if examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture
def desk(tmp_path, monkeypatch, photo, shapes):
    """A folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    shutil.copy(photo, "photo.jpg")
    shutil.copy(photo, "photos")
    shutil.copytree(shapes.parent, "dataset")
    draw_patches(Path("patches"), 10, 0)
    frame = cv2.resize(cv2.imread("photo.jpg"), (320, 240))
    write_clip(Path("clip.mp4"), [frame[..., ::-1]])


@pages_with("python")
def test_python_examples(page, desk):
    exec("\n".join(examples(page, "python")), {})


@pages_with("sh")
def test_shell_examples(page, desk, server):
    script = f'passerby() {{ {shlex.join(COMMAND)} "$@"; }}\n'
    script += 'curl() { command curl --fail-with-body --noproxy "*" "$@"; }\n'
    script += "".join(code for code in examples(page, "sh") if "pip install" not in code)
    script = script.replace("localhost:8000", server.base_url.netloc.decode())
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pages_with("toml")
def test_recipes_and_cameras(page):
    for code in examples(page, "toml"):
        if "cameras" in tomllib.loads(code):
            assert CamerasFile.parse(tomllib.loads(code)).cameras
            continue
        recipe = DetectorRecipe.parse(merged(DetectorRecipe().model_dump(), tomllib.loads(code)))
        assert recipe != DetectorRecipe()


def test_every_setting_is_listed():
    listed = re.findall(r"\| `PASSERBY_(\w+)`", (ROOT / "docs/deployment.md").read_text("utf-8"))
    assert {name.lower() for name in listed} == set(Settings.model_fields)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
