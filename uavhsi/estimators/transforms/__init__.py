"""Transforms of spectra."""
