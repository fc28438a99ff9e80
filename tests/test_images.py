import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from shapes import encoded, overlaps, texture

from passerby import ImageError
from passerby.errors import ImageTooLargeError
from passerby.images import open_image, read_rgb

RGB = texture(np.random.default_rng(0), (328, 248)) + np.random.default_rng(0).integers(
    0, 9, (248, 328, 1), np.uint8
)


def with_opencv(suffix, array):
    lossless = [cv2.IMWRITE_TIFF_COMPRESSION, 5] if suffix == ".tiff" else []  # LZW
    bgr = array[..., ::-1] if array.ndim == 3 else array
    return cv2.imencode(suffix, bgr, lossless)[1].tobytes()


def grey(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def heic(rgb):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(rgb)).save(file, quality=95)
    return file.getvalue()


ENCODINGS = {
    "progressive": lambda rgb: encoded(rgb, quality=95, progressive=True),
    "cmyk": lambda rgb: encoded(Image.fromarray(rgb).convert("CMYK"), quality=95),
    **{
        name: lambda rgb, name=name: encoded(rgb, name)
        for name in ("PNG", "TIFF", "BMP", "GIF", "PPM")
    },
    **{name: lambda rgb, name=name: encoded(rgb, name, quality=95) for name in ("WEBP", "AVIF")},
    "heic": heic,
    "palette": lambda rgb: encoded(Image.fromarray(rgb).quantize(), "PNG"),
    "alpha": lambda rgb: encoded(Image.fromarray(rgb).convert("RGBA"), "PNG"),
    "grey pgm": lambda rgb: encoded(grey(rgb), "PPM"),
    "grey alpha": lambda rgb: encoded(Image.fromarray(rgb).convert("LA"), "PNG"),
}
for bits in (12, 16):
    for suffix in (".png", ".tiff", ".pnm"):
        ENCODINGS[f"{bits}{suffix}"] = lambda rgb, s=suffix, b=bits: with_opencv(
            s, rgb.astype(np.uint16) << b - 8
        )
        ENCODINGS[f"grey {bits}{suffix}"] = lambda rgb, s=suffix, b=bits: with_opencv(
            s, grey(rgb).astype(np.uint16) << b - 8
        )


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_same_pixels(name):
    source = RGB.copy()
    source[0, 0] = 255
    expected = grey(source)[..., None] if name.startswith("grey") else source
    assert np.abs(read_rgb(ENCODINGS[name](source)).astype(int) - expected).mean() < 6


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_same_people(name, person, photo):
    expected, found = person.detect(photo), person.detect(ENCODINGS[name](read_rgb(photo)))
    assert (overlaps(expected.xyxy, found.xyxy).max(axis=1) > 0.6).all()


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(orientation, format_name):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(RGB[:40, :64], format_name, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    assert expected.shape[0] == (40 if orientation < 5 else 64)
    for source in content, Image.open(io.BytesIO(content)):
        with open_image(source) as picture:
            assert picture.size == expected.shape[1::-1]
            np.testing.assert_array_equal(picture.pixels()[0], expected)


def test_the_sample_files_open(data):
    suffixes = (
        ".png",
        ".jpg",
        ".webp",
        ".avif",
        ".tif",
        ".tiff",
        ".bmp",
        ".gif",
        ".pgm",
        ".ppm",
        ".heif",
    )
    files = [path for path in (data / "formats").rglob("*") if path.suffix in suffixes]
    assert len(files) > 100
    for path in files:
        with open_image(path) as picture:
            assert picture.pixels()[0].shape == (*picture.size[::-1], 3), path


@pytest.mark.parametrize(
    "saved",
    [
        lambda rgba: rgba,
        lambda rgba: rgba / 255,
        lambda rgba: rgba.astype(np.uint16) * 257,
        Image.fromarray,
        lambda rgba: encoded(rgba, "PNG"),
        lambda rgba: cv2.imencode(".png", rgba[..., [2, 1, 0, 3]] * np.uint16(257))[1].tobytes(),
    ],
)
def test_transparent_parts_are_white(saved):
    rgba = np.random.default_rng(0).integers(0, 256, (40, 50, 4), np.uint8)
    white = Image.new("RGBA", (50, 40), "white")
    expected = np.asarray(Image.alpha_composite(white, Image.fromarray(rgba)), int)[..., :3]
    assert np.abs(read_rgb(saved(rgba)) - expected).max() <= 1


def test_heic_pixels_outlive_their_decoder():
    first = read_rgb(heic(RGB))
    kept = first.copy()
    read_rgb(heic(255 - RGB))
    np.testing.assert_array_equal(first, kept)


def spoilt(array, value, place=np.s_[0, 0]):
    array[place] = value
    return array


DEPTHS = {
    "thermal counts": lambda v: (29_300 + v * 1500).astype(np.uint16),
    "a stuck pixel": lambda v: spoilt((v * 4095).astype(np.uint16), 65_535),
    "a dead border": lambda v: spoilt((29_300 + v * 1500).astype(np.uint16), 0, np.s_[:, :3]),
    "signed": lambda v: (v * 4000 - 2000).astype(np.int32),
    "NaN": lambda v: spoilt(v.astype(np.float32), np.nan),
    "infinity": lambda v: spoilt(v.astype(np.float32), np.inf),
    "no data": lambda v: spoilt(v.astype(np.float32), -3e38, np.s_[:, :3]),
    "overshoot": lambda v: (v * 1.02 - 0.01).astype(np.float32),
    "floats to 255": lambda v: (v * 255).astype(np.float32),
    "kelvins": lambda v: 293 + v * 15,
    "narrow floats": lambda v: (0.45 + v / 10).astype(np.float32),
}


@pytest.mark.parametrize("name", DEPTHS)
@pytest.mark.parametrize("colour", [False, True])
def test_deep_images_give_the_8_bit_picture(name, colour):
    picture = cv2.normalize(RGB if colour else grey(RGB), None, 0, 255, cv2.NORM_MINMAX)
    deep = DEPTHS[name](picture / 255)
    for source in deep, with_opencv(".tiff", deep):
        assert np.abs(read_rgb(source) - np.atleast_3d(picture).astype(int))[:, 3:].mean() < 4


def tagged(orientation, camera_size=None):
    exif = Image.Exif()
    exif[0x0112] = orientation
    if camera_size:
        exif[0x8769] = dict(zip((0xA002, 0xA003), camera_size, strict=True))
    return Image.open(io.BytesIO(encoded(RGB, exif=exif)))


@pytest.mark.parametrize("camera_size", [None, (328, 248)])
@pytest.mark.parametrize(("orientation", "angle"), [(3, 180), (6, -90), (8, 90)])
def test_a_pillow_image_turned_upright_is_not_turned_again(orientation, angle, camera_size):
    image = tagged(orientation, camera_size)
    expected = ImageOps.exif_transpose(image)
    for turned in expected, image.rotate(angle, expand=True):
        np.testing.assert_array_equal(read_rgb(turned), expected)


def test_a_converted_photo_that_still_lies_on_its_side_is_turned():
    image = tagged(6, (328, 248))
    np.testing.assert_array_equal(read_rgb(image.convert("RGB")), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("zoom", [1, 1.75, 2])
def test_strips_and_regions_join_up(orientation, zoom, monkeypatch):
    monkeypatch.setattr("passerby.images.rasters._STRIP_PIXELS", 9000)
    monkeypatch.setattr("passerby.images.picture._MAX_HALVED_PIXELS", 0)
    exif, region = Image.Exif(), (30, 50, 200, 170)
    exif[0x0112] = orientation
    content = encoded(RGB[:238, :322], "PNG", exif=exif)
    with open_image(content) as picture:
        (whole, shrink), (part, _) = picture.pixels(zoom + 0.01), picture.pixels(zoom, region)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    expected = cv2.resize(upright, None, fx=1 / zoom, fy=1 / zoom, interpolation=cv2.INTER_AREA)
    left, top, right, bottom = (round(side / zoom) for side in region)
    assert shrink == zoom
    np.testing.assert_allclose(whole, expected, atol=1)
    np.testing.assert_allclose(part, expected[top:bottom, left:right], atol=1)


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str
)
@pytest.mark.parametrize("zoom", [1, 2, 8])
def test_a_jpeg_may_lack_its_last_bytes_but_not_its_second_half(options, zoom):
    content = encoded(RGB, quality=90, **options)
    with open_image(content) as whole, open_image(content[:-60]) as cut:
        top = slice(200 // zoom)
        np.testing.assert_array_equal(cut.pixels(zoom)[0][top], whole.pixels(zoom)[0][top])
    with (
        pytest.raises(ImageError, match="cut short"),
        open_image(content[: len(content) // 2]) as half,
    ):
        half.pixels(zoom)


@pytest.mark.parametrize("name", ENCODINGS)
def test_half_a_file_is_refused(name):
    content = ENCODINGS[name](RGB)
    with pytest.raises(ImageError, match="cut short"):
        read_rgb(content[: len(content) // 2])


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (b"", "empty"),
        (b"Dear diary", "not an image"),
        ("no such file.jpg", "cannot read"),
        (None, "NoneType"),
        (np.zeros((4, 4, 2), np.uint8), "shape"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.zeros((4, 4), complex), "integer or float"),
    ],
)
def test_bad_input_names_its_cause(image, message):
    with pytest.raises(ImageError, match=message):
        read_rgb(image)


def png_header(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_the_size_limit_applies_before_decoding_and_admits_a_phone():
    with open_image(png_header(16320, 12240)) as picture:
        assert picture.size == (16320, 12240)
    with pytest.raises(ImageTooLargeError, match="210 megapixels"):
        read_rgb(png_header(20000, 20000))


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF"])
def test_pillows_own_limit_binds_the_rest_of_the_program_alone(format_name, monkeypatch):
    content = encoded(RGB, format_name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert read_rgb(content).shape == RGB.shape
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))


def test_a_decoder_that_needs_too_much_memory_is_not_started():
    with open_image(encoded(RGB), max_decoding_mb=0.5) as picture:
        assert picture.pixels()[0].shape == RGB.shape
    with (
        open_image(encoded(RGB, "WEBP"), max_decoding_mb=0.5) as picture,
        pytest.raises(ImageTooLargeError, match=r"0\.5 MB"),
    ):
        picture.pixels()


@pytest.mark.parametrize("format_name", ["JPEG", "PNG"])
def test_large_images_are_decoded_smaller(format_name):
    with open_image(encoded(RGB, format_name)) as picture:
        small, shrink = picture.pixels(5.5)
        assert (small.shape, shrink, picture.pixels()[0].shape) == ((62, 82, 3), 4, RGB.shape)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "GIF", "BMP", "WEBP"])
@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_pixels_or_a_clear_error(format_name, changes):
    content = bytearray(encoded(RGB[:24, :24], format_name))
    for place, value in changes:
        content[place % len(content)] = value
    try:
        with open_image(content, max_megapixels=1) as picture:
            assert picture.pixels()[0].shape == (*picture.size[::-1], 3)
    except ImageError as error:
        assert "image" in str(error)
