"""Driving the page in headless Chromium."""

import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from shapes import draw_scene, encoded

SCENE = draw_scene(np.random.default_rng(7))[0]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}
RECORD_TRACKS = """
window.tracks = [];
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wish) => {
  const stream = await ask(wish);
  await window.permission;
  tracks.push(...stream.getTracks());
  return stream;
};"""


@contextmanager
def chromium():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET + FAKE_CAMERA)


@contextmanager
def tab(browser, server, **options):
    """A blank tab, which must raise no error and ask nothing of another host."""
    with browser.new_page(base_url=str(server.base_url), **options) as page:
        urls, errors = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(RECORD_TRACKS)
        yield page
    assert errors == []
    assert all(url.startswith(str(server.base_url)) for url in urls)


def visit(page):
    page.goto("/")
    page.select_option("#detector", "shapes")
    return page


def choose(page, content=None, name="a.png"):
    file = {"name": name, "mimeType": "", "buffer": content or encoded(SCENE, "PNG")}
    page.set_input_files("#file", file)


def show_scene(page):
    choose(page)
    expect(page.locator(".box")).to_have_count(2)


def points(page, *shares):
    """Where these shares of the picture on show are on the screen."""
    frame = page.locator(".frame:visible").bounding_box()
    return [(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]) for x, y in shares]


def drag(page, start=(0.101, 0.103), end=(0.498, 0.497)):
    start, end = points(page, start, end)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()


def swipe(page, start, end):
    """With a finger, through the browser's own choice between scrolling and the page's script."""
    session = page.context.new_cdp_session(page)
    for k, (x, y) in enumerate(np.linspace(*points(page, start, end), 6).tolist()):
        kind = "touchMove" if k else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def track_states(page):
    return page.evaluate("tracks.map((track) => track.readyState)")


def refused(route):
    route.abort("connectionrefused")


def answering(status, **content):
    return lambda route: route.fulfill(status=status, **content)


class Link:
    """The way to some routes. While it has a `fault`, that handles their requests."""

    def __init__(self, page, routes, fault):
        self.fault, self.held = fault, []
        page.route(re.compile(rf"/({routes})(\?|$)"), lambda route: self._handle(route))

    @classmethod
    def slow(cls, page, routes):
        link = cls(page, routes, None)
        link.fault = lambda route: link.held.append(route)
        return link

    def mend(self):
        self.fault = None
        while self.held:
            self.held.pop().continue_()

    def _handle(self, route):
        return self.fault(route) if self.fault else route.continue_()
