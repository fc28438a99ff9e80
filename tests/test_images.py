import io
import struct
import sys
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
    return cv2.imencode(suffix, array[..., ::-1] if array.ndim == 3 else array)[1].tobytes()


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


def test_transparent_parts_are_white():
    assert (read_rgb(encoded(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG")) == 255).all()


def test_heic_without_its_extra_names_the_extra(monkeypatch):
    content = heic(RGB)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match="'heic' extra"):
        read_rgb(content)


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
        (np.full((4, 4), np.nan), "floats from 0 to 1"),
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
