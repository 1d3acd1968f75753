"""Recipes, groups, fitting and formulas."""
