"""Where score was, until its last users have moved."""

from uavhsi.engine.metrics import score as score
