"""Figures of results and of quality, by their subject."""
