"""Freezes a release in tests/releases/, and holds every later commit to it."""
