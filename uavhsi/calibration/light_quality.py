"""How good the adjustment of light is, by parts of the overlaps that it was not fitted to."""

from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration.light_fit import Block, Solution
from uavhsi.calibration.view_angle import Estimate
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.strip import Strip
from uavhsi.errors import listing
from uavhsi.findings import notice

#: Overlaps are held out in stretches of so many fine nodes, which is half a swath width.
_STRETCH_NODES = 4
#: A difference between strips below this share is no reason to adjust anything.
_LEAST_DIFFERENCE = 0.005
#: An expected error above this share moves a trait by more than its model's own error.
_LARGE_ERROR = 0.05


class Differences(NamedTuple):
    """For each pair of strips, the root mean square of their log ratio in stretches of overlap."""

    pairs: Ints
    before: Floats
    after: Floats


def held_out(block: Block, clouded: Bools) -> Differences:
    """Fit on every other stretch of each overlap and test on the rest, both ways round."""
    ties = block.ties
    pairs, pair = ties.pairs()
    if len(pairs) == 0:
        return Differences(pairs, np.empty(0), np.empty(0))
    nodes = [block.fine.nearest(strips, along) for strips, along in zip(ties.strips, ties.along)]
    stretch = nodes[0] // _STRETCH_NODES
    # A shadow changes within a stretch, so there every other cell is held out.
    fold = np.where(clouded[nodes].any(axis=0), np.arange(len(pair)), stretch) % 2 == 1
    odd, even = (block.solve(clouded, cells).residuals[:, 0] for cells in (fold, ~fold))
    keys, group = np.unique(pair * block.fine.size + stretch, return_inverse=True)
    counts = np.bincount(group)
    owner = keys // block.fine.size

    def by_pair(values: Floats) -> Floats:
        squares = np.bincount(group, values) ** 2 / counts
        return np.sqrt(np.bincount(owner, squares) / np.bincount(owner, counts))

    return Differences(pairs, by_pair(ties.ratio), by_pair(np.where(fold, even, odd)))


def shows_differences(block: Block, differences: Differences, solution: Solution) -> bool:
    """Whether the data support any change of light at all."""
    if np.abs([anchor.log_light for anchor in block.anchors]).max() > 2 * _LEAST_DIFFERENCE:
        return True
    _, before, after = differences
    if len(before) == 0:
        return False
    in_all = np.mean(before) > max(_LEAST_DIFFERENCE, 1.2 * np.mean(after))
    in_one = (before > np.maximum(2 * _LEAST_DIFFERENCE, 2.5 * after)).any()
    # Steps too small to see one by one still add up over a wide flight.
    ratio = block.ties.ratio
    steady = abs(ratio.mean()) > 5 * ratio.std() / np.sqrt(len(ratio))
    return bool(in_all or in_one or (steady and np.ptp(solution.smooth[:, 0]) > 0.02))


def report_light(
    before: list[Strip],
    after: list[Strip],
    block: Block,
    solution: Solution,
    differences: Differences,
    slope: Estimate,
    report: CalibrationReport,
) -> None:
    """Fill in the report's strips and overlaps, and say what was done."""
    for (i, j), first, then in zip(*differences):
        report.overlaps.append(
            {
                "strip": before[i].name,
                "neighbour": before[j].name,
                "difference_before": float(np.expm1(first)),
                "difference_after": float(np.expm1(then)),
            }
        )
    errors = _expected_errors(block, solution, differences, slope, _relative_panel_error(report))
    changed = 0
    for old, new, error, row in zip(before, after, errors, report.strips):
        factors = _factors(old, new) - 1
        changed += new is not old
        row |= {
            "correction": float(factors.mean()),
            "least_correction": float(factors.min()),
            "greatest_correction": float(factors.max()),
            "expected_error": float(error),
        }
    if changed:
        _announce(report, changed, slope, errors)
    _announce_clouds(report)


def _relative_panel_error(report: CalibrationReport) -> float:
    """The error of panels that the line did not see, as a share of their reflectance."""
    tested = [row for row in report.panels if "bias" in row]
    squares = sum(row["reflectance"] ** 2 for row in tested)
    return (sum(row["bias"] ** 2 for row in tested) / squares) ** 0.5 if squares else 0.0


def _expected_errors(
    block: Block, solution: Solution, differences: Differences, slope: Estimate, panels: float
) -> Floats:
    """Each strip's error, of three kinds. NaN for a strip that no overlap tests."""
    count = len(block.sides)
    ends = differences.pairs.ravel()
    overlaps = np.bincount(ends, minlength=count)
    local = np.bincount(ends, np.repeat(differences.after**2, 2), count)
    local = np.divide(local, overlaps, out=np.full(count, np.nan), where=overlaps > 0)
    # A doubt about the view's slope grows with every strip that lies between here and the panels.
    inherited = slope.error * (block.coarse.means() @ solution.smooth[:, 1])
    return np.sqrt(local + inherited**2 + panels**2)


def _factors(old: Strip, new: Strip) -> Floats:
    """What brightness is multiplied by, at the nodes of the strip's light."""
    gain = 1.0 if new.gain is old.gain else np.nanmedian(new.gain / old.gain)
    return gain * (np.ones(1) if new.light is None else new.light.fields[0])


def _announce(report: CalibrationReport, changed: int, slope: Estimate, errors: Floats) -> None:
    corrections = [row["correction"] for row in report.strips]
    span = " to ".join(dict.fromkeys(f"{end(corrections):+.0%}" for end in (min, max)))
    text = f"Light is evened out over the flight, which changes a strip's brightness by {span}."
    if slope.value:
        text += f" The view angle makes one edge {abs(slope.value):.1%} brighter than the centre."
    numbers = {"strips": changed, "view_slope": slope.value}
    worst = int(np.nan_to_num(errors).argmax())
    if np.isfinite(errors[worst]):
        numbers["expected_error"] = errors[worst]
        text += f" The expected error is at most {errors[worst]:.1%}."
    large = errors[worst] > _LARGE_ERROR
    if large:
        text += (
            " Check that all panels lay in full sun. To lessen it, lay panels at both ends of the "
            "flight, or give a log of the light as `irradiance=`."
        )
    notice(
        "light_adjusted",
        text,
        severity="caution" if large else "note",
        subject=report.strips[worst]["strip"],
        **numbers,
    )


def _announce_clouds(report: CalibrationReport) -> None:
    for status, outcome in (
        ("corrected", "is corrected"),
        ("uncorrected", "cannot be wholly corrected, and ground seen only there gets no value"),
    ):
        rows = [row for row in report.clouds if row["status"] == status]
        if rows:
            metres = sum(row["to_m"] - row["from_m"] for row in rows)
            names = listing(dict.fromkeys(row["strip"] for row in rows), 3)
            notice(
                f"cloud_{status}",
                f"Cloud shadow over {metres:.0f} m of {names} {outcome}.",
                severity="note" if status == "corrected" else "caution",
                subject=rows[0]["strip"],
                shadows=len(rows),
                metres=metres,
            )
