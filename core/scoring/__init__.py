"""Numbers to scores."""
