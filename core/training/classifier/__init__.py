"""From patches to a classifier."""
