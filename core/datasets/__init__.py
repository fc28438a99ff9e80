"""From any labelling tool's export to one `Dataset`."""

from .reading import read_all, read_data, read_dataset

__all__ = ["read_all", "read_data", "read_dataset"]
