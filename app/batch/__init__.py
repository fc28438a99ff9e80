"""Jobs over many files and frames."""
