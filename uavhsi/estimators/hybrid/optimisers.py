"""Two population searches for the least value of a function on the unit cube."""

from collections.abc import Callable

import numpy as np

from uavhsi.arrays import Floats

Cost = Callable[[Floats], float]


class _Population:
    def __init__(self, cost: Cost, members: Floats) -> None:
        self.cost, self.members, self.costs = (
            cost,
            members,
            np.array([cost(member) for member in members]),
        )

    def offer(self, index: int, position: Floats) -> None:
        """A member moves only to a better place."""
        position = np.nan_to_num(position, nan=0.5).clip(0, 1)
        if (cost := self.cost(position)) < self.costs[index]:
            self.members[index], self.costs[index] = position, cost

    @property
    def best(self) -> Floats:
        return self.members[self.costs.argmin()].copy()

    @property
    def worst(self) -> Floats:
        return self.members[self.costs.argmax()].copy()


def _over(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(np.abs(bottom) < 1e-12, 1e-12, bottom)


def nrbo(
    cost: Cost, dimensions: int, population: int = 30, iterations: int = 100, seed: int | None = 0
) -> Floats:
    """The Newton–Raphson-based optimiser (Sowmya et al. 2024), with its trap avoidance."""
    random = np.random.default_rng(seed)
    uniform, normal, flock = (
        random.random,
        random.standard_normal,
        _Population(cost, random.random((population, dimensions))),
    )
    for turn in range(1, iterations + 1):
        delta = (1 - 2 * turn / iterations) ** 5
        for index, x in enumerate(flock.members):
            best, worst, (first, second) = (
                flock.best,
                flock.worst,
                flock.members[random.choice(population, 2, replace=False)],
            )
            rho, reach = (
                uniform() * (best - x) + uniform() * (first - second),
                uniform(dimensions) * np.abs(best - x),
            )
            middle = np.mean(
                2 * x - normal() * _over((best - worst) * reach, 2 * (best + worst - 2 * x)) + rho
            )
            up, down = uniform(2)
            above, below = up * (middle + up * reach), down * (middle - down * reach)
            step = rho - normal() * _over((above - below) * reach, 2 * (above + below - 2 * x))
            alpha, beta = uniform((2, dimensions))
            moved = alpha * (alpha * (x + step) + (1 - beta) * (best + step)) + (1 - beta) * (
                x - delta * (best - x)
            )
            if uniform() < 0.6:
                pull, push = (3 * uniform(), uniform()) if uniform() < 0.5 else (1, 1)
                moved = (
                    (moved if pull < 0.5 else best)
                    + (2 * uniform() - 1) * (pull * best - push * x)
                    + (uniform() - 0.5) * delta * (pull * flock.members.mean(axis=0) - push * x)
                )
            flock.offer(index, moved)
    return flock.best


def sparrow_search(
    cost: Cost, dimensions: int, population: int = 30, iterations: int = 100, seed: int | None = 0
) -> Floats:
    """Sparrow search with a chaotic start, sine-cosine producers and Lévy followers."""
    random = np.random.default_rng(seed)
    uniform, normal, start = random.random, random.standard_normal, [random.random(dimensions)]
    while len(start) < population:
        start.append(np.where(start[-1] < 0.7, start[-1] / 0.7, (1 - start[-1]) / 0.3))
    flock, fifth = _Population(cost, np.array(start)), max(1, population // 5)
    for turn in range(1, iterations + 1):
        ranked, weight = np.argsort(flock.costs), 0.4 + 0.6 * np.sin(np.pi * turn / iterations)
        wave = np.sin if uniform() < 0.8 else np.cos
        for rank, (index, x) in enumerate(zip(ranked, flock.members[ranked]), 1):
            if rank <= fifth:
                flock.offer(
                    index,
                    (1 - weight) * x
                    + weight * wave(2 * np.pi * uniform()) * np.abs(2 * uniform() * flock.best - x),
                )
            elif rank > population / 2:
                flock.offer(index, normal() * np.exp((flock.worst - x) / rank**2))
            else:
                flock.offer(
                    index,
                    flock.best
                    * (1 + 0.006966 * normal(dimensions) / np.abs(normal(dimensions)) ** (1 / 1.5)),
                )
        for index in random.choice(population, fifth, replace=False):
            x, gap = flock.members[index], flock.costs[index] - flock.costs.max() + 1e-50
            leads = index == flock.costs.argmin()
            flock.offer(
                index,
                x + (2 * uniform() - 1) * np.abs(x - flock.worst) / gap
                if leads
                else flock.best + normal(dimensions) * np.abs(x - flock.best),
            )
    return flock.best
