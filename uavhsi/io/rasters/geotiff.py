"""The former home of `open_dataset`."""

from uavhsi.io.rasters.gdal import open_dataset

__all__ = ["open_dataset"]
