"""Drives workers: builds, passes, scoring and rounds."""
