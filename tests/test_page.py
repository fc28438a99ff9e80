"""The page at /, in headless Chromium."""

import base64
import json
import re
import subprocess
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from browsing import (
    PHONE,
    SCENE,
    Link,
    answering,
    choose,
    chromium,
    drag,
    refused,
    show_scene,
    swipe,
    tab,
    track_states,
    visit,
)
from PIL import ExifTags, Image
from playwright.sync_api import expect
from running import serving
from shapes import encoded

HAND_OVER = """([type, content]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], "a.png"));
  const event = type === "drop"
    ? new DragEvent(type, { dataTransfer: data })
    : new ClipboardEvent(type, { clipboardData: data });
  document.dispatchEvent(event);
}"""
PIXELS = """(canvas) =>
  canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.join()"""
PROXY_ERROR = answering(502, content_type="text/html", body="<h1>Bad Gateway</h1>")
OVERLOADED = answering(503, json={"error": "the service is overloaded"})


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def blank(browser, server):
    with tab(browser, server) as page:
        yield page


@pytest.fixture
def page(blank):
    return visit(blank)


@pytest.fixture
def phone(browser, server):
    with tab(browser, server, **PHONE) as page:
        yield visit(page)


def run_curl(page, folder):
    """The reply to each command that the page shows."""
    return [
        json.loads(subprocess.check_output(f"{command} -s --noproxy '*'", shell=True, cwd=folder))
        for command in page.inner_text("#curl").split("\n\n")
    ]


def assert_inside(inner, outer):
    a, b = inner.bounding_box(), outer.bounding_box()
    for start, size in ("x", "width"), ("y", "height"):
        assert b[start] - 0.5 <= a[start] <= b[start] + b[size] - a[size] + 0.5


# Photos


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_a_photo_can_be_dropped_or_pasted(page, way):
    page.evaluate(HAND_OVER, [way, base64.b64encode(encoded(SCENE, "PNG")).decode()])
    expect(page.locator(".box")).to_have_count(2)
    expect(page.locator("#timing")).to_contain_text(re.compile(r"240 . 160 pixels, \d+ ms"))


def test_the_slider_filters_the_boxes_and_their_list(page, server, photos):
    page.select_option("#detector", "person")
    choose(page, photos[0].read_bytes())
    for least in "0.05", "0.95":
        page.fill("#confidence", least)
        reply = server.post(f"/detect?min_confidence={least}", content=photos[0].read_bytes())
        detections = reply.json()["detections"]
        expect(page.locator("#count")).to_have_text(f"{len(detections)} found")
        expect(page.locator(".box")).to_have_count(len(detections))
        rows = page.locator("#detections tbody tr").all_inner_texts()
        for row, found in zip(rows, detections, strict=True):
            label, *numbers = row.replace("%", "").split()
            expected = [100 * found["confidence"], *found["box"].values()]
            assert label == found["label"]
            assert list(map(int, numbers)) == pytest.approx(expected, abs=0.501)


def test_the_menus_and_the_slider_come_from_the_service(blank, server):
    schema = server.get("/openapi.json").json()
    for parameter in schema["paths"]["/detect"]["post"]["parameters"]:
        if parameter["name"] == "min_confidence":
            parameter["schema"]["default"] = 0.62
    Link(blank, "openapi.json", answering(200, json=schema))
    blank.goto("/")
    expect(blank.locator("#confidence-value")).to_have_text("62%")
    for model in server.get("/models").json()["models"]:
        menu = f"#{model['kind']}"
        blank.select_option(menu, model["name"])
        assert model["description"] in blank.inner_text(f"{menu} :checked")
        assert model["description"] in blank.inner_text(f"{menu}-description")


def test_the_curl_commands_give_what_is_shown(page, tmp_path):
    name, content = "it's <b>$(odd).tif", encoded(SCENE, "TIFF")
    (tmp_path / name).write_bytes(content)
    choose(page, content, name)
    expect(page.locator(".box")).to_have_count(2)
    drag(page)
    expect(page.locator("#verdict")).to_contain_text("%")
    detected, classified = run_curl(page, tmp_path)
    assert len(detected["detections"]) == 2
    label, confidence = page.inner_text("#verdict").rstrip("%").split(", ")
    assert label == classified["label"]
    assert int(confidence) == pytest.approx(100 * classified["confidence"], abs=0.501)


def test_a_region_is_classified_by_pointer_and_by_keyboard(page):
    show_scene(page)
    drag(page)
    expect(page.locator("#verdict")).to_contain_text("%")
    expect(page.locator("#curl")).to_contain_text("roi=24,16,120,80")
    page.keyboard.press("Escape")
    expect(page.locator("#region")).to_be_hidden()
    for key in "ArrowRight", "Shift+ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#verdict")).to_contain_text("%")


def test_a_bad_file_shows_its_cause_and_no_old_result(page):
    show_scene(page)
    choose(page, b"Dear diary")
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    expect(page.locator("#frame")).to_be_hidden()
    show_scene(page)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_turned_picture_is_shown_upright(page):
    for orientation, turns in (3, 2), (6, 1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        xmp = f'<rdf:Description tiff:Orientation="{orientation}"/>'.encode()
        stored = np.rot90(SCENE, turns)
        files = [encoded(stored, kind, exif=exif, quality=95) for kind in ("WEBP", "PNG", "JPEG")]
        for content in *files, encoded(stored, xmp=xmp, quality=95):
            choose(page, content, "a.jpg")
            expect(page.locator(".box")).to_have_count(2)
            pixels = np.array(page.locator("#picture").evaluate(PIXELS).split(","), int)
            assert np.abs(pixels.reshape(160, 240, 4)[..., :3] - SCENE).mean() < 8


def test_tags_stay_inside_the_picture_and_labels_stay_text(phone, server):
    reply = server.post("/detect?model=shapes", content=encoded(SCENE)).json()
    reply["detections"] = [
        {"label": label, "confidence": 0.99, "box": {"x": x, "y": y, "width": 8, "height": 8}}
        for label in ("<b>ring</b>", "long " * 40)
        for x, y in ((-4, -4), (232, 2), (236, 156))
    ]
    Link(phone, "detect", answering(200, json=reply))
    choose(phone, encoded(SCENE))
    tags = phone.locator("#boxes .tag")
    expect(tags).to_have_count(6)
    expect(tags.last).to_have_text("<b>ring</b> 99%")
    for tag in tags.all():
        assert_inside(tag, phone.locator("#picture"))
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390


# Phones


def test_it_fits_a_narrow_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    show_scene(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_finger_draws_a_region_and_then_scrolls(phone):
    show_scene(phone)
    swipe(phone, (0.7, 0.05), (0.95, 0.95))
    answer = phone.locator("#region-tag")
    expect(answer).to_contain_text("%")
    expect(answer).to_be_in_viewport(ratio=1)
    assert_inside(answer, phone.locator("#picture"))
    assert phone.evaluate("scrollY") == 0
    before = phone.inner_text("#curl"), answer.inner_text()
    swipe(phone, (0.4, 0.9), (0.6, 0.1))
    phone.wait_for_function("() => scrollY > 50")
    assert (phone.inner_text("#curl"), answer.inner_text()) == before


def test_a_straight_swipe_scrolls_and_draws_nothing(phone):
    show_scene(phone)
    swipe(phone, (0.5, 0.9), (0.53, 0.1))
    phone.wait_for_function("() => scrollY > 50")
    expect(phone.locator("#region")).to_be_hidden()


# The webcam


def test_a_double_click_starts_one_stream_and_its_last_frame_can_be_saved(page, tmp_path):
    page.get_by_text("Use the webcam").dblclick()
    expect(page.locator("#timing")).to_contain_text("640")
    assert track_states(page) == ["live"]
    page.get_by_text("Stop the webcam").press("Enter")
    expect(page.locator("#camera")).to_have_text("Use the webcam")
    assert track_states(page) == ["ended"]
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    [reply] = run_curl(page, tmp_path)
    assert "events" not in reply
    expect(page.locator("#count")).to_have_text(f"{len(reply['detections'])} found")


def test_the_webcam_is_one_camera_whose_faint_tracks_stay_until_the_view_is_left(page, server):
    reply = server.post("/detect?model=shapes", content=encoded(SCENE)).json()
    reply["image"] = {"width": 640, "height": 480}
    reply["detections"] = [reply["detections"][0] | {"track_id": 7, "confidence": 0.2}]
    link, queries = Link(page, "detect", None), []
    page.fill("#confidence", "0.6")
    page.click("#camera")
    for _ in range(3):
        response = page.wait_for_event("response", lambda response: "/detect" in response.url)
        assert "events" in response.json()
        queries.append(dict(parse_qsl(urlsplit(response.url).query)))
    times = [float(query.pop("time")) for query in queries]
    assert times == sorted(set(times))
    assert queries == queries[:1] * 3 and queries[0]["min_confidence"] == "0.6"
    expect(page.locator("#curl")).to_contain_text(f"camera={queries[0]['camera']}")
    link.fault = answering(200, json=reply)
    expect(page.locator("#boxes .tag")).to_have_text(re.compile("#7 .*20%"))
    page.click("#cameras-link")
    expect(page.locator("#no-cameras")).to_be_visible()
    assert track_states(page) == ["ended"]


def test_a_webcam_granted_after_a_photo_was_chosen_is_closed(page):
    page.evaluate("() => { window.permission = new Promise((grant) => (window.grant = grant)) }")
    page.click("#camera")
    show_scene(page)
    page.evaluate("grant()")
    page.wait_for_function("() => tracks.length")
    assert track_states(page) == ["ended"]


def test_the_webcam_outlasts_trouble(page):
    link = Link(page, "detect", None)
    page.click("#camera")
    expect(page.locator("#timing")).to_contain_text("640")
    failing = answering(500, json={"error": "the service failed"})
    for link.fault, text in (refused, "be reached"), (OVERLOADED, "overload"), (failing, "failed"):
        expect(page.get_by_role("alert")).to_contain_text(text)
        expect(page.locator("#picture")).to_be_visible()
    kept = page.locator("#picture").evaluate("(canvas) => canvas.toDataURL()")
    link.mend()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.wait_for_function("(kept) => picture.toDataURL() !== kept", arg=kept)
    assert track_states(page) == ["live"]


# Trouble on the way to the service


def test_both_models_can_be_changed_while_the_service_is_away(page):
    show_scene(page)
    drag(page)
    expect(page.locator("#verdict")).to_contain_text("%")
    link = Link(page, "detect|classify|health", refused)
    page.select_option("#detector", "person")
    page.select_option("#classifier", "person-patch-sst")
    expect(page.get_by_role("alert")).to_contain_text("The service cannot be reached.")
    expect(page.locator("#region")).to_be_visible()
    expect(page.locator("#verdict")).to_have_text("Looking…")
    page.select_option("#classifier", "person-patch")
    link.mend()
    expect(page.locator("#count")).to_contain_text("found")
    expect(page.locator("#verdict")).to_contain_text("%")
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(
    ("route", "fault", "text"),
    [
        ("detect", PROXY_ERROR, "in place of the service (HTTP 502)"),
        ("detect", answering(200, body="<h1>Log in</h1>"), "in place of the service"),
        ("models", refused, "cannot be reached"),
        ("openapi.json", PROXY_ERROR, "HTTP 502"),
    ],
)
def test_a_failed_request_is_explained_and_tried_again(blank, route, fault, text):
    link = Link(blank, route, fault)
    blank.goto("/")
    choose(blank)
    expect(blank.get_by_role("alert")).to_contain_text(text)
    link.mend()
    expect(blank.locator("#count")).to_contain_text("found")
    expect(blank.locator("#detector")).to_have_value("person")
    expect(blank.get_by_role("alert")).to_have_count(0)


def test_a_refused_request_can_be_tried_again_by_hand(page):
    link = Link(page, "detect", answering(413, body="<h1>Too large</h1>"))
    choose(page)
    expect(page.get_by_role("alert")).to_contain_text("too large")
    expect(page.locator("#count")).to_have_text("No answer")
    link.mend()
    page.get_by_text("Try again").click()
    expect(page.locator(".box")).to_have_count(2)


def test_a_hung_request_is_given_up_and_tried_again(blank):
    blank.clock.install()
    link = Link.slow(visit(blank), "detect")
    with blank.expect_request(re.compile("/detect")):
        choose(blank)
    blank.clock.fast_forward(20_000)
    expect(blank.get_by_role("alert")).to_contain_text("not answering")
    link.mend()
    expect(blank.locator(".box")).to_have_count(2)
    expect(blank.get_by_role("alert")).to_have_count(0)


def test_an_old_result_never_looks_current_on_a_slow_link(page):
    show_scene(page)
    Link(page, "health", answering(503, json={"error": "preparing the models"}))
    link = Link.slow(page, "detect")
    page.select_option("#detector", "person")
    expect(page.locator("#busy")).to_be_visible()
    expect(page.locator(".box")).to_have_count(0)
    choose(page, encoded(SCENE[:, :200]), "b.jpg")
    drag(page)
    expect(page.locator("#messages")).to_have_text("Preparing the models.")
    expect(page.locator("#count")).to_have_text("Looking…")
    expect(page.locator("#verdict")).to_have_text("No region yet")
    link.mend()
    expect(page.locator("#timing")).to_contain_text(re.compile("200 . 160"))
    expect(page.locator("#busy")).to_be_hidden()
    expect(page.locator("#messages")).to_be_empty()


def test_it_asks_for_the_key_until_it_is_right(browser, tmp_path):
    with serving(tmp_path, api_key="sésame€") as server, tab(browser, server) as page:
        page.goto("/")
        choose(page)
        for prompt, typed in ("needs a key", "barley"), ("wrong key", "sésame€"):
            expect(page.get_by_role("alert")).to_contain_text(prompt)
            expect(page.locator("#key")).to_be_focused()
            page.keyboard.type(f"{typed}\n")
        expect(page.locator("#count")).to_contain_text("found")
        expect(page.locator("#key")).to_be_hidden()
        assert '-H "X-API-Key: $PASSERBY_API_KEY"' in page.inner_text("#curl")
        assert "same" not in page.inner_text("#curl")
