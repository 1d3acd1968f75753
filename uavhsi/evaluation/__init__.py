"""Validation designs, comparisons, stress tests, diagnostics and SHAP."""
