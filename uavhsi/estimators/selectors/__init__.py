"""Selectors of bands and features."""
