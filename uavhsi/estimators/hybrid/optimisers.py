"""Two population searches for the least value of a function on the unit cube."""

from collections.abc import Callable

import numpy as np

from uavhsi.arrays import Floats

Cost = Callable[[Floats], float]

#: How often NRBO tries its move to avoid traps, as its authors set it.
_TRAP_AVOIDANCE = 0.6
#: The peak of the tent map, whose chaotic orbit spreads the first sparrows.
_TENT_PEAK = 0.7
#: One sparrow in so many is a producer, and as many keep watch.
_ROLE_DIVISOR = 5
#: The share of turns without an alarm, and the least weight of a producer's step.
_SAFETY = 0.8
_LEAST_STEP = 0.4
#: Mantegna's Lévy flight: its exponent, and a hundredth of the scale that belongs to it.
_LEVY_EXPONENT = 1.5
_LEVY_SCALE = 0.006966


class _Population:
    def __init__(self, cost: Cost, members: Floats) -> None:
        self.cost = cost
        self.members = members
        self.costs = np.array([cost(member) for member in members])

    def offer(self, index: int, position: Floats) -> None:
        """A member moves only to a better place."""
        position = np.nan_to_num(position, nan=0.5).clip(0, 1)
        cost = self.cost(position)
        if cost < self.costs[index]:
            self.members[index] = position
            self.costs[index] = cost

    @property
    def best(self) -> Floats:
        return self.members[self.costs.argmin()].copy()

    @property
    def worst(self) -> Floats:
        return self.members[self.costs.argmax()].copy()


def nrbo(
    cost: Cost, dimensions: int, population: int = 30, iterations: int = 100, seed: int | None = 0
) -> Floats:
    """The Newton–Raphson-based optimiser (Sowmya et al. 2024), with its trap avoidance."""
    random = np.random.default_rng(seed)
    flock = _Population(cost, random.random((population, dimensions)))
    for turn in range(1, iterations + 1):
        delta = (1 - 2 * turn / iterations) ** 5
        for index, x in enumerate(flock.members):
            best = flock.best
            step = _newton_step(x, flock, random)
            alpha, beta = random.random((2, dimensions))
            explored = alpha * (x + step) + (1 - beta) * (best + step)
            moved = alpha * explored + (1 - beta) * (x - delta * (best - x))
            if random.random() < _TRAP_AVOIDANCE:
                moved = _out_of_trap(x, moved, flock, delta, random)
            flock.offer(index, moved)
    return flock.best


def _newton_step(x: Floats, flock: _Population, random: np.random.Generator) -> Floats:
    best = flock.best
    first, second = flock.members[random.choice(len(flock.members), 2, replace=False)]
    rho = random.random() * (best - x) + random.random() * (first - second)
    reach = random.random(len(x)) * np.abs(best - x)

    def newton(above: Floats, below: Floats) -> Floats:
        curvature = 2 * (above + below - 2 * x)
        curvature = np.where(np.abs(curvature) < 1e-12, 1e-12, curvature)
        return random.standard_normal() * (above - below) * reach / curvature

    middle = np.mean(2 * x - newton(best, flock.worst) + rho)
    up, down = random.random(2)
    return rho - newton(up * (middle + up * reach), down * (middle - down * reach))


def _out_of_trap(
    x: Floats, moved: Floats, flock: _Population, delta: float, random: np.random.Generator
) -> Floats:
    pull = push = 1.0
    if random.random() < 0.5:
        pull = 3 * random.random()
        push = random.random()
    start = moved if pull < 0.5 else flock.best
    to_best = (2 * random.random() - 1) * (pull * flock.best - push * x)
    to_mean = (random.random() - 0.5) * delta * (pull * flock.members.mean(axis=0) - push * x)
    return start + to_best + to_mean


def sparrow_search(
    cost: Cost, dimensions: int, population: int = 30, iterations: int = 100, seed: int | None = 0
) -> Floats:
    """Sparrow search with a chaotic start, sine-cosine producers and Lévy followers."""
    random = np.random.default_rng(seed)
    normal = random.standard_normal
    start = [random.random(dimensions)]
    while len(start) < population:
        last = start[-1]
        start.append(np.where(last < _TENT_PEAK, last / _TENT_PEAK, (1 - last) / (1 - _TENT_PEAK)))
    flock = _Population(cost, np.array(start))
    producers = max(1, population // _ROLE_DIVISOR)
    for turn in range(1, iterations + 1):
        ranked = np.argsort(flock.costs)
        weight = _LEAST_STEP + (1 - _LEAST_STEP) * np.sin(np.pi * turn / iterations)
        wave = np.sin if random.random() < _SAFETY else np.cos
        for rank, (index, x) in enumerate(zip(ranked, flock.members[ranked]), 1):
            if rank <= producers:
                swing = wave(2 * np.pi * random.random())
                moved = (1 - weight) * x + weight * swing * np.abs(
                    2 * random.random() * flock.best - x
                )
            elif rank > population / 2:  # the hungry ones fly elsewhere
                moved = normal() * np.exp((flock.worst - x) / rank**2)
            else:
                levy = normal(dimensions) / np.abs(normal(dimensions)) ** (1 / _LEVY_EXPONENT)
                moved = flock.best * (1 + _LEVY_SCALE * levy)
            flock.offer(index, moved)
        for index in random.choice(population, producers, replace=False):
            flock.offer(index, _on_watch(index, flock, random))
    return flock.best


def _on_watch(index: int, flock: _Population, random: np.random.Generator) -> Floats:
    """At an alarm the leader steps aside, and any other sparrow moves towards it."""
    x = flock.members[index]
    if index != flock.costs.argmin():
        return flock.best + random.standard_normal(len(x)) * np.abs(x - flock.best)
    lead = flock.costs[index] - flock.costs.max() + 1e-50
    return x + (2 * random.random() - 1) * np.abs(x - flock.worst) / lead
