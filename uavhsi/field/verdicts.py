"""What a plot's status says of its crop, in the plot table and in a map's statistics alike."""

import numpy as np

from uavhsi.arrays import Array, Bools, Floats

#: A plot with less crop than this share has none: what is green there is weeds or noise.
NO_CROP_SHARE = 0.02
#: With less than this, its value rests on a few plants.
_LITTLE_CROP = 0.3
#: The shares of a plot's crop that must be like the training samples.
_MOSTLY_ALIKE = 0.5
_NEARLY_ALL_ALIKE = 0.75


def with_remark(status: Array, rows: Bools, remark: Array | str) -> Array:
    """The statuses, with the remark in place of ``ok`` or after what they say, in those rows."""
    remarked = np.where(status == "ok", "", status + "; ") + remark
    return np.where(rows & (np.asarray(remark) != ""), remarked, status)


def with_verdict(status: Array, crop: Floats, alike: Floats, seen: Bools) -> Array:
    """`crop` is the share of each plot that holds crop, and `alike` the applicable part of that."""
    verdicts = {
        "no crop": crop < NO_CROP_SHARE,
        "unlike the samples": ~(alike >= _MOSTLY_ALIKE),
        "partly unlike the samples": alike < _NEARLY_ALL_ALIKE,
        "little crop": crop < _LITTLE_CROP,
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), "")
    return with_remark(status, seen, verdict.astype(object))
