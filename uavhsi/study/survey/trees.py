"""Whether sample points mark trees, whose crowns then serve as the study's plots."""

import numpy as np
import shapely

import uavhsi
from uavhsi.errors import InputError
from uavhsi.field.crowns import find_crowns
from uavhsi.study.survey.flights import FoundFlight
from uavhsi.study.survey.sheets import Sheet

#: So many of the points must lie at a crown.
_MOST = 0.8
#: A crown fills at least this much of the circle around it, which a long plot or a row does not,
#: and at most this much of the rectangle around it, which a square plot exceeds.
_OF_ITS_CIRCLE, _OF_ITS_RECTANGLE = 0.55, 0.88


def marks_trees(points: Sheet, flight: FoundFlight) -> bool:
    if points.dimension != 0:
        return False
    paths = [path for cube in flight.cubes for path in cube.paths]
    try:
        crowns = find_crowns(uavhsi.open_flight(paths), points.table)
    except InputError:
        return False
    surveyed = crowns[crowns["surveyed"]]
    found = surveyed[surveyed["crown_area"].notna()]
    if len(found) < _MOST * len(surveyed):
        return False
    shapes = found.to_crs(found.estimate_utm_crs()).geometry.array
    areas = shapely.area(shapes)
    of_circle = np.median(areas / shapely.area(shapely.minimum_bounding_circle(shapes)))
    of_rectangle = np.median(areas / shapely.area(shapely.oriented_envelope(shapes)))
    return bool(of_circle > _OF_ITS_CIRCLE and of_rectangle < _OF_ITS_RECTANGLE)
