"""From the frames of a fixed camera to tracks and events."""
