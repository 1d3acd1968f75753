"""Trait, index and transform layers of a whole flight."""
