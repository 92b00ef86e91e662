"""Figures and HTML pages, made from the written results alone."""
