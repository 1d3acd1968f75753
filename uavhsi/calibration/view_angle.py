"""How much brighter one side of every strip looks: the slope of the view angle's effect.

A step in each overlap may be the view angle or a drift of light from strip to strip. To mistake
one for the other piles the error up across the flight. Four kinds of evidence are weighed:

- panels in several strips, and overlaps of unequal width, which the fit's misfit holds;
- light changes little between the end of one line and the start of the next;
- light does not change without limit over a flight;
- with the right slope, like surfaces come out about equally bright all across the flight.
"""

from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration.light_fit import Block, Solution
from uavhsi.calibration.like_surfaces import Surfaces, pooled
from uavhsi.calibration.tracks import Track
from uavhsi.cube.strip import Strip

#: The slopes that are weighed, and the spread that is expected of them. Half of all flights are
#: taken to have none, so that a slope which the data cannot support stays at zero.
_STEEPEST = 0.4
_USUAL_SLOPE = 0.08
#: What is expected of log light: in a turn, in a turn that passes under a cloud or changes the
#: exposure (which one in ten does), and over a whole flight.
_TURN = 0.008
_BROKEN_TURN = 0.15
_FLIGHT = 0.25
#: Like surfaces really differ by about this much from one side of a field to the other.
_CROP_TREND = 0.04
#: Panels are in conflict with the flight from this log light across it, and these log odds.
_LARGEST_CONFLICT = 0.12
_UNLIKELY = 4.0


class Estimate(NamedTuple):
    value: float
    error: float
    #: Whether panels force a slope that the turns and like surfaces both speak against.
    forced: bool = False


def slope_of_like_surfaces(
    strips: list[Strip], tracks: list[Track], chosen: Ints, block: Block, solution: Solution
) -> Estimate | None:
    """The slope that leaves no trend. The `chosen` strips are corrected as if there were none."""
    surfaces = Surfaces.of(strips, tracks)
    if surfaces is None:
        return None
    owner = chosen[surfaces.strip]
    # How much darker each pixel would come out for each unit of slope.
    leverage = block.coarse.at(owner, surfaces.along) @ solution.smooth[:, 1]
    leverage += block.sides[owner] * surfaces.across
    trends = surfaces.trends([leverage])[:, 0]
    if len(trends) < 4:
        return None
    value, error = pooled(trends)
    return Estimate(float(value), float(np.hypot(error, _CROP_TREND / np.ptp(leverage))))


def view_slope(
    block: Block,
    solution: Solution,
    levels: Floats,
    order: list[int],
    courses: list[Bools],
    like_surfaces: Estimate | None,
) -> Estimate:
    """The most probable slope, and its standard error.

    `levels` is the log light that each strip's calibration has removed already. `order` lists the
    strips as they were flown, and each of `courses` says which of them may have gone forward.
    """
    light = solution.smooth.copy()
    light[:, 0] += levels[block.coarse.owner]
    means = (block.coarse.means() @ light)[order]
    slopes = _candidates(means)
    terms = np.array([np.ones(len(slopes)), slopes])
    evidence = -0.5 * np.einsum("is,ij,js->s", terms, solution.misfit, terms)
    evidence += _heavy_tailed((means @ terms).std(axis=0), _FLIGHT)
    if like_surfaces is not None:
        evidence += _heavy_tailed(slopes - like_surfaces.value, like_surfaces.error)
    continuity = np.zeros(len(slopes))
    if len(order) > 1:
        turns = [_turns(block, light, order, forward) @ terms for forward in courses]
        continuity = _continuity(turns, np.diff(means, axis=0) @ terms)
    evidence += continuity
    prior = np.gradient(slopes) * np.exp(_normal(slopes, _USUAL_SLOPE))
    likelihood = np.exp(evidence - evidence.max())
    posterior = likelihood * prior
    none = likelihood[slopes == 0][0]
    best = 0.0
    if none < posterior.sum():
        best = float(slopes[np.argmax(evidence + _normal(slopes, _USUAL_SLOPE))])
    # The standard error of a normal curve with the same 95% interval, which a remote rival spares.
    chances = posterior + none * (slopes == 0)
    error = np.quantile(np.abs(slopes - best), 0.95, weights=chances, method="inverted_cdf") / 1.96
    if like_surfaces is None:
        return Estimate(best, float(error))
    # Panels outweigh all else. If one set lay in shade, only their disagreement with it shows that.
    gap = abs(best - like_surfaces.value)
    forced = (
        gap > 4 * like_surfaces.error
        and gap * np.ptp(means[:, 1]) > _LARGEST_CONFLICT
        and continuity[slopes == best][0] < continuity.max() - _UNLIKELY
    )
    return Estimate(best, float(max(error, gap - 2 * like_surfaces.error)), bool(forced))


def _candidates(means: Floats) -> Floats:
    """Slopes to weigh. A wide flight needs fine steps around the one that levels its light."""
    centred = means - means.mean(axis=0)
    leverage = max(float(centred[:, 1].std()), 1.0)
    level = -np.mean(centred[:, 0] * centred[:, 1]) / leverage**2
    close = level + np.linspace(-1, 1, 401) / leverage
    slopes = np.r_[np.linspace(-_STEEPEST, _STEEPEST, 801), close, 0.0]
    return np.unique(slopes[np.abs(slopes) <= _STEEPEST].round(9))


def _turns(block: Block, light: Floats, order: list[int], forward: Bools) -> Floats:
    """(turns, 2): the light at the start of each line less that at the end of the one before."""
    strips = np.array(order)
    starts = block.coarse.at(strips[1:], 1.0 - forward[strips[1:]]) @ light
    ends = block.coarse.at(strips[:-1], 1.0 * forward[strips[:-1]]) @ light
    return starts - ends


def _continuity(turns: list[Floats], steps: Floats) -> Floats:
    """The log likelihood of each slope, over the ways in which a flight's light may behave."""
    ways = []
    for jumps in turns:
        each = np.logaddexp(
            np.log(0.9) + _normal(jumps, _TURN), np.log(0.1) + _normal(jumps, _BROKEN_TURN)
        )
        ways.append(np.log(0.7 / len(turns)) + each.sum(axis=0))
    # Lines that were all flown one way take equal steps in drifting light.
    drift = steps.mean(axis=0)
    steady = _normal(steps - drift, _TURN).sum(axis=0) - _normal(0.0, _TURN / len(steps) ** 0.5)
    ways.append(np.log(0.15) + steady + _normal(drift, 0.03))
    # Strips may also have nothing to do with each other.
    ways += [np.log(0.05) + _normal(steps, size).sum(axis=0) for size in (0.02, 0.06, 0.2)]
    return np.logaddexp.reduce(ways, axis=0)


def _normal(values: Floats | float, deviation: float) -> Floats:
    return -0.5 * np.square(values / deviation) - np.log(deviation * np.sqrt(2 * np.pi))


def _heavy_tailed(values: Floats, scale: float) -> Floats:
    """The log density of Student's t with ten degrees of freedom, but for a constant."""
    return -5.5 * np.log1p((values / scale) ** 2 / 10)
