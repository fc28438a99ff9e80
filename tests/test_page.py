"""The page at /, in headless Chromium."""

import base64
import re
import shutil
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from running import serving
from shapes import draw_scene, encoded

SCENE = draw_scene(np.random.default_rng(7))[0]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
HAND_OVER = """([type, content]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], "a.png"));
  const event = type === "drop"
    ? new DragEvent(type, { dataTransfer: data })
    : new ClipboardEvent(type, { clipboardData: data });
  document.dispatchEvent(event);
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET + FAKE_CAMERA)


@pytest.fixture
def page(browser, server):
    with browser.new_page() as page:
        urls, errors = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(str(server.base_url))
        page.select_option("#detector", "shapes")
        yield page
    assert errors == []
    assert all(url.startswith(str(server.base_url)) for url in urls)


def choose(page, content=None, name="a.png"):
    file = {"name": name, "mimeType": "", "buffer": content or encoded(SCENE, "PNG")}
    page.set_input_files("#file", file)


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_a_photo_can_be_dropped_or_pasted(page, way):
    page.evaluate(HAND_OVER, [way, base64.b64encode(encoded(SCENE, "PNG")).decode()])
    expect(page.locator(".box")).to_have_count(2)
    expect(page.locator("#timing")).to_contain_text(re.compile(r"240 . 160 pixels, \d+ ms"))


def test_the_slider_filters_the_boxes(page, server, photos):
    page.select_option("#detector", "person")
    choose(page, photos[0].read_bytes())
    for least in "0.05", "0.95":
        page.fill("#confidence", least)
        reply = server.post(f"/detect?min_confidence={least}", content=photos[0].read_bytes())
        expect(page.locator("#count")).to_have_text(f"{len(reply.json()['detections'])} found")


def test_a_format_that_the_browser_lacks_is_shown_and_the_curl_command_works(page, tmp_path):
    name, content = "it's <b>$(odd).tif", encoded(SCENE, "TIFF")
    (tmp_path / name).write_bytes(content)
    choose(page, content, name)
    expect(page.locator(".box")).to_have_count(2)
    reply = subprocess.check_output(
        page.inner_text("#curl") + " -s --noproxy '*'", shell=True, cwd=tmp_path
    )
    assert reply.count(b'"box"') == 2


def test_a_region_is_classified_by_pointer_and_by_keyboard(page):
    choose(page)
    expect(page.locator(".box")).to_have_count(2)
    frame = page.locator("#frame").bounding_box()
    page.mouse.move(frame["x"] + 0.101 * frame["width"], frame["y"] + 0.103 * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + 0.498 * frame["width"], frame["y"] + 0.497 * frame["height"])
    page.mouse.up()
    expect(page.locator("#verdict")).to_contain_text("%")
    expect(page.locator("#curl")).to_contain_text("roi=24,16,120,80")
    page.keyboard.press("Escape")
    expect(page.locator("#region")).to_be_hidden()
    for key in "ArrowRight", "Shift+ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#verdict")).to_contain_text("%")


def test_a_bad_file_shows_its_cause(page):
    choose(page, b"Dear diary")
    expect(page.get_by_role("alert")).to_contain_text("not an image")


def test_the_webcam(page):
    page.get_by_text("Use the webcam").press("Enter")
    expect(page.locator("#timing")).to_contain_text("640")
    page.get_by_text("Use the webcam").press("Enter")
    expect(page.locator("#camera")).to_have_attribute("aria-pressed", "false")


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    choose(page)
    expect(page.locator(".box")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_asks_for_the_key_when_the_service_has_one(browser, tmp_path):
    with serving(tmp_path, api_key="sesame") as server, browser.new_page() as page:
        page.goto(str(server.base_url))
        page.fill("#key", "sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#detector")).to_have_value("person")
        assert "sesame" not in page.inner_text("#curl")
