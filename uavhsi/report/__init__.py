"""Figures and the report."""

import lazy_loader

# So that `uavhsi.figures` works without an import of its own.
__getattr__ = lazy_loader.attach(__name__, ["figures"])[0]
