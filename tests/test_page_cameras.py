"""The page's cameras view, in headless Chromium."""

import json
import tomllib
from urllib.parse import quote

import numpy as np
import pytest
from browsing import PHONE, Link, answering, chromium, drag, points, refused, swipe, tab
from filming import SIZE, film, path
from playwright.sync_api import expect
from running import serving
from shapes import encoded

from passerby.app.cameras.config import read_cameras

KEY = "k"
ODD = 'Yard <b> "#?%'
ODD_PATH = f"/cameras/{quote(ODD, '')}"
HEADING = f"[cameras.{json.dumps(ODD)}]\n"
LAYOUT = """zones."<i>step" = [[20.5, 120], [200, 120], [200, 230]]
lines.gate = [[300, 20], [300, 220]]
excluded = [[[0, 0], [60, 0], [60, 30]]]
"""
FRAMES = [encoded(image) for image, _ in film([path("ring", (0, 60, 150), (3, 240, 150))], 3, 5)]
SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""
COLOUR = """(canvas) => [...canvas.getContext("2d").getImageData(0, 0, 1, 1).data]"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def site(tmp_path_factory, shapes_model):
    """A service with a key, a camera that a ring has crossed, and one that has no frame."""
    folder = tmp_path_factory.mktemp("site")
    (file := folder / "cameras.toml").write_text(f"{HEADING}{LAYOUT}[cameras.idle]")
    settings = {"api_key": KEY, "models_dir": shapes_model.parent, "detector": "shapes"}
    with serving(folder, "--cameras", file, **settings) as site:
        site.headers["X-API-Key"] = KEY
        push(site, FRAMES)
        yield site


@pytest.fixture
def page(browser, site):
    with tab(browser, site, viewport={"width": 1280, "height": 900}) as page:
        yield watch(page)


@pytest.fixture
def phone(browser, site):
    with tab(browser, site, **PHONE) as page:
        yield watch(page)


def push(site, frames):
    for k, frame in enumerate(frames):
        reply = site.post("/detect", params={"camera": ODD, "time": k / 5}, content=frame)
    return reply.raise_for_status().json()


def watch(page):
    page.goto("/#cameras")
    page.fill("#key", KEY)
    page.keyboard.press("Enter")
    expect(page.locator("#live")).to_be_visible()
    assert page.inner_text("#messages") == ""
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def pasted(page, folder, toml=None):
    """The camera that the service reads from a file with the page's TOML under its heading."""
    (file := folder / "pasted.toml").write_text(HEADING + (toml or page.inner_text("#toml")))
    return read_cameras(file).cameras[ODD]


def assert_at(pixels, shares):
    np.testing.assert_allclose(pixels, np.multiply(shares, SIZE), atol=1.5)


def test_tracks_and_visits_are_shown_as_they_come(page, site):
    name = f"#{push(site, FRAMES)['detections'][0]['track_id']}"
    expect(page.locator("#tracks")).to_contain_text(f"{name} ring")
    expect(page.locator("#camera-name")).to_have_text(ODD)
    expect(page.locator("#shape-tags .tag")).to_have_text(["<i>step", "gate", "Excluded area 1"])
    visit = page.locator("#visits .tile", has_text=f"ring {name},")
    expect(visit).to_contain_text("<i>step")
    for canvas in visit.locator("canvas"), page.locator("#wall canvas").first:
        page.wait_for_function(f"(c) => ({COLOUR})(c)[3] > 0", arg=canvas.element_handle())
    visit.click()
    expect(page.locator("#snapshot-picture")).to_have_attribute("width", str(SIZE[0]))
    press(page, "Close")

    page.locator("#wall .tile", has_text="idle").click()
    expect(page.locator("#no-picture")).to_contain_text("POST /detect?camera=idle")
    expect(page.locator("#no-visits")).to_be_visible()
    expect(page.locator("#live")).to_be_hidden()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_tracks_box_is_where_the_service_says(page, site):
    state = site.get(ODD_PATH).json()
    box = {"x": 100, "y": 60, "width": 40, "height": 120}
    state["tracks"] = [{"label": "person", "confidence": 0.5, "track_id": 99, "box": box}]
    Link(page, "cameras/[^/]+", answering(200, json=state))
    expect(page.locator("#tracks .tag")).to_have_text("#99 50%")
    shown = page.evaluate("document.querySelector('#tracks .box').getBoundingClientRect().toJSON()")
    corners = [(shown["left"], shown["top"]), (shown["right"], shown["bottom"])]
    np.testing.assert_allclose(corners, points(page, (0.25, 0.25), (0.35, 0.75)), atol=1)


def test_what_a_mouse_draws_is_what_the_service_reads(page, tmp_path):
    filed = pasted(page, tmp_path, LAYOUT)
    assert pasted(page, tmp_path) == filed
    corners = [(0.3, 0.2), (0.6, 0.25), (0.5, 0.995)]
    press(page, "Add zone")
    for point in points(page, *corners[:2], (0.9, 0.9)):
        page.mouse.click(*point)
    page.keyboard.press("Backspace")
    for point in points(page, corners[2], corners[0]):
        page.mouse.click(*point)
    press(page, "Add line")
    drag(page, (0.1, 0.3), (0.2, 0.9))
    press(page, "Exclude area")
    drag(page, (0.8, 0.1), (1.01, 0.3))
    drag(page, (0.75, 20 / 240), (0.7, 0.1))
    page.get_by_label("Point 2 of gate").press("ArrowLeft")

    camera = pasted(page, tmp_path)
    assert_at(camera.zones["zone_1"], corners)
    assert camera.zones["zone_1"][2][1] == SIZE[1]
    assert_at(camera.lines["line_1"], [(0.1, 0.3), (0.2, 0.9)])
    assert_at(camera.excluded[1], [(0.8, 0.1), (1, 0.1), (1, 0.3), (0.8, 0.3)])
    assert camera.lines["gate"] == ((280, 24), (298, 220))
    assert (camera.zones["<i>step"], camera.excluded[0]) == (*filed.zones.values(), *filed.excluded)

    for tile in page.locator("#wall .tile").all()[::-1]:
        tile.click()
    expect(page.locator("#live")).to_be_visible()
    assert pasted(page, tmp_path) == camera
    press(page, "Delete")
    assert list(pasted(page, tmp_path).zones) == ["zone_1"]
    press(page, "Discard my changes")
    assert pasted(page, tmp_path) == filed


def test_any_name_stays_text_and_survives_copying(page, tmp_path):
    page.context.grant_permissions(["clipboard-read"])
    for name in (
        "a.b",
        "<img src=x>",
        '"it\'s" \\n # = ]',
        " é\xa0門 🚪 ",
        "\x7f\t\x01",
        "__proto__",
    ):
        page.locator("#shapes input").first.fill(name)
        assert page.locator("#shape-tags .tag").first.text_content() == name
        page.click("#copy-toml")
        toml = page.evaluate("navigator.clipboard.readText()")
        assert list(pasted(page, tmp_path, toml).zones) == [name]
    heading = toml.splitlines()[0].removeprefix("# Under ")
    assert tomllib.loads(heading) == {"cameras": {ODD: {}}}


def test_a_shape_that_the_service_would_refuse_gives_no_toml(page):
    def assert_refused(cause):
        expect(page.locator("#shapes")).to_contain_text(cause)
        expect(page.locator("#copy-toml")).to_be_disabled()
        assert "gate" not in page.inner_text("#toml")

    press(page, "Add zone")
    drag(page, (0.3, 0.3), (0.6, 0.3))
    assert_refused("encloses nothing")
    for name, cause in ("", "needs a name"), ("<i>step", "is taken"):
        page.locator("#shapes input").last.fill(name)
        assert_refused(cause)
    press(page, "Discard my changes")
    drag(page, (0.75, 20 / 240), (0.75, 220 / 240))
    assert_refused("ends apart")


def test_a_finger_draws_and_moves_points_and_otherwise_scrolls(phone, tmp_path):
    corners = [(0.3, 0.2), (0.6, 0.25), (1 - 1e-3, 0.8)]
    phone.get_by_text("Add zone").tap()
    for point in points(phone, *corners):
        phone.touchscreen.tap(*point)
    expect(phone.locator("#live")).to_be_in_viewport(ratio=1)
    phone.tap("#finish")
    phone.get_by_text("Add line").tap()
    swipe(phone, (0.4, 0.9), (0.4, 0.4))
    swipe(phone, corners[1], (0.6, 0.1))
    camera = pasted(phone, tmp_path)
    assert_at(camera.zones["zone_1"], [corners[0], (0.6, 0.1), corners[2]])
    assert_at(camera.lines["line_1"], [(0.4, 0.9), (0.4, 0.4)])
    assert phone.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 390]
    swipe(phone, (0.2, 0.9), (0.2, 0.1))
    phone.wait_for_function("() => scrollY > 50")
    assert pasted(phone, tmp_path) == camera


def test_the_picture_and_the_drawing_outlast_an_outage(page, site):
    press(page, "Add line")
    drag(page)
    toml = page.inner_text("#toml")
    link = Link(page, "cameras.*", None)
    failing = answering(500, json={"error": "the service failed"})
    for link.fault, text in (failing, "failed"), (refused, "cannot be reached"):
        expect(page.locator("#messages")).to_contain_text(text)
        expect(page.locator("#live-picture")).to_be_visible()
    push(site, [encoded(np.full((*SIZE[::-1], 3), 255, np.uint8))])
    link.mend()
    canvas = page.locator("#live-picture").element_handle()
    page.wait_for_function(f"(c) => ({COLOUR})(c).every((value) => value === 255)", arg=canvas)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert page.inner_text("#toml") == toml


def test_it_says_what_to_do_without_cameras_and_why_one_is_offline(page, site):
    link = Link(page, "cameras", answering(200, json={"cameras": []}))
    expect(page.get_by_text("passerby serve --cameras cameras.toml")).to_be_visible()
    expect(page.locator("#station")).to_be_hidden()
    offline = site.get(ODD_PATH).json() | {"online": False, "problem": "Connection refused"}
    link.fault = answering(200, json={"cameras": [offline]})
    expect(page.locator("#camera-status")).to_have_text("Offline")
    expect(page.locator("#camera-details")).to_contain_text("Connection refused")
    expect(page.locator("#no-cameras")).to_be_hidden()


@pytest.mark.parametrize("hidden", ["tab", "view"])
def test_nothing_is_asked_while_it_is_hidden(page, hidden):
    def hide(away):
        if hidden == "tab":
            page.evaluate(SET_HIDDEN, away)
        else:
            page.click("#photo-link" if away else "#cameras-link")
            expect(page.locator("#cameras-view")).to_be_visible(visible=not away)

    hide(True)
    page.evaluate("() => { window.sent = 0; XMLHttpRequest.prototype.send = () => sent++ }")
    page.wait_for_timeout(1200)  # longer than any of its intervals
    assert page.evaluate("sent") == 0
    hide(False)
    page.wait_for_function("() => sent > 0")
