"""Scikit-learn estimators that lower to operations."""
