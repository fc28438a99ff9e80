"""From boxes to a detector."""
