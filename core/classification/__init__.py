"""One label for a whole patch."""
