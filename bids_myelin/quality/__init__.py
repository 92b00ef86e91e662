"""Checks on scans and maps, per person and blind to diagnosis."""
