"""Plots, crowns and sample points, and what is measured in them."""
