"""Regression on simulated canopies."""
