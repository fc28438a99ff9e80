"""Cameras at work: their settings, the one runner, and where events go."""
