"""Strips, flights and their xarray view."""
