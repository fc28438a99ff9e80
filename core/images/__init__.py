"""The one way in for images: files, bytes, Pillow images and arrays become upright RGB."""

from .arrays import ChannelOrder
from .formats import SUFFIXES
from .limits import MAX_MEGAPIXELS
from .picture import ImageLike, Picture, open_image, read_rgb

__all__ = [
    "MAX_MEGAPIXELS",
    "SUFFIXES",
    "ChannelOrder",
    "ImageLike",
    "Picture",
    "open_image",
    "read_rgb",
]
