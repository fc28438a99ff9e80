"""Data to models. Serving never imports this package."""
