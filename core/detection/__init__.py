"""Scores to boxes."""
