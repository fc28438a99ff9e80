"""Data to models. Never imported to serve."""
