"""Image to numbers."""
