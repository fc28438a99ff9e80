"""EXIF orientation."""

from PIL import ExifTags, Image, ImageFile

from .arrays import ORIENTATIONS

Window = tuple[int, int, int, int]  # left, top, right, bottom


def orientation_of(image: Image.Image) -> int:
    """The turn that the image's pixels still need."""
    if image.format == "TIFF":  # whose readers turn it upright themselves
        return 1
    try:
        # PNG's own method would decode the whole image, in case the tag comes after it.
        exif = Image.Image.getexif(image)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        if orientation not in ORIENTATIONS:
            return 1
        if isinstance(image, ImageFile.ImageFile):
            return orientation
        # Pillow copies the tag to whatever is made from an image, be it by turning it. So here
        # the tag counts only if the picture still lies as the camera says that it stored it.
        camera = exif.get_ifd(ExifTags.IFD.Exif)
        wider = camera[ExifTags.Base.ExifImageWidth] - camera[ExifTags.Base.ExifImageHeight]
        unturned = ORIENTATIONS[orientation][0] and wider * (image.width - image.height) > 0
    except Exception:  # missing or damaged metadata does not spoil the pixels
        return 1
    return orientation if unturned else 1


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return size[::-1] if ORIENTATIONS[orientation][0] else size


def stored_window(window: Window, size: tuple[int, int], orientation: int) -> Window:
    """Where a window on the upright image, which has `size`, lies in the stored one."""
    (left, top, right, bottom), (transpose, flip) = window, ORIENTATIONS[orientation]
    if flip in (1, -1):
        left, right = size[0] - right, size[0] - left
    if flip in (0, -1):
        top, bottom = size[1] - bottom, size[1] - top
    return (top, left, bottom, right) if transpose else (left, top, right, bottom)
