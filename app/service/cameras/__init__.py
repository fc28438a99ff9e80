"""The service's cameras."""
