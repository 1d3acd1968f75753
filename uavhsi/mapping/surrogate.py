"""A small dense network that imitates a deep one on the pixels of one flight."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.cube.flight import Flight
from uavhsi.engine.affine import Affine
from uavhsi.engine.dense import Dense
from uavhsi.engine.model import Model
from uavhsi.engine.networks import Network
from uavhsi.engine.operation import Operation, run
from uavhsi.engine.plan import Branches, Program, fold
from uavhsi.errors import InputError, need, notice
from uavhsi.parallel import in_parallel, threads

#: The largest error that is allowed, as a share of the model's validation RMSE.
TOLERANCE = 0.1
_PIXELS, _CHECKED_SHARE, _WIDTHS, _BATCH = 80_000, 0.05, (96,) * 4, 1024
#: The steps of each attempt.
_ATTEMPTS = (2_000, 8_000)


def with_surrogate(
    program: Program, model: Model, flight: Flight, mask: Program | None
) -> tuple[Program, float | None]:
    """The program with its network replaced, and the RMSE of that on pixels it has not seen."""
    at = next((i for i, step in enumerate(program.steps) if isinstance(step, Network)), None)
    if at is None:
        notice(f"{model.label} has no deep network, so it needs no surrogate.")
        return program, None
    if "rmse" not in model.scores:
        raise InputError(
            f"{model.label} has no validation RMSE to judge a surrogate by. Map it exactly."
        )
    x = _sampled(flight, replace(program, steps=program.steps[:at]), mask, model.seed)
    if x.shape[1] < _PIXELS / 2:
        notice(
            f"{flight.name} has so few pixels that the network itself is quicker than a surrogate."
        )
        return program, None
    y: Floats = np.hstack(
        list(
            in_parallel(partial(run, program.steps[at:]), np.array_split(x, 48, axis=1), "Sampling")
        )
    )
    held, allowed = round(_CHECKED_SHARE * y.size), TOLERANCE * model.scores["rmse"]
    for steps in _ATTEMPTS:
        small = _imitation(x[:, held:], y[0, held:], steps, model.seed)
        if (
            error := float(np.sqrt(np.mean((run(small, x[:, :held]) - y[:, :held]) ** 2)))
        ) <= allowed:
            notice(
                f"The surrogate is within {error:.3g} (RMSE) of the network; {allowed:.3g} "
                "is allowed."
            )
            folded = fold([*program.steps[:at], *small], len(program.bands))
            return Program(program.bands[folded.bands], folded.steps), error
    raise InputError(
        f"The surrogate misses the network by {error:.3g} (RMSE), more than a tenth of the model's "
        f"validation RMSE ({allowed:.3g}). Map without --surrogate, or add a --mask."
    )


def _sampled(flight: Flight, features: Program, mask: Program | None, seed: int) -> Floats:
    """The features of distinct random pixels, in random order."""
    random, (height, width) = np.random.default_rng(seed), flight.grid.shape
    for tries in (_PIXELS, 4 * _PIXELS, 16 * _PIXELS):
        rows, cols = np.divmod(
            np.sort(random.choice(height * width, min(tries, height * width), replace=False)), width
        )
        x = flight.read(rows, cols, features, mask).values
        x = x[:, random.permutation(np.flatnonzero(np.isfinite(x).all(axis=0)))[:_PIXELS]]
        if x.shape[1] > _PIXELS / 2:
            break
    return x


def _muon(weight: Any, momentum: Any, rate: float) -> None:
    """A step along the orthogonalised momentum (Jordan et al. 2024), which halves Adam's error.

    torch's own works in bfloat16, which is five times slower on most processors.
    """
    step = weight.grad + 0.95 * momentum.mul_(0.95).add_(weight.grad)
    step /= step.norm() + 1e-12
    for _ in range(5):
        square = step @ step.T
        step = 3.4445 * step + (2.0315 * square @ square - 4.775 * square) @ step
    weight.data.mul_(1 - 0.05 * rate).sub_(step, alpha=0.2 * rate * max(weight.shape) ** 0.5)


def _imitation(x: Floats, y: Floats, steps: int, seed: int) -> list[Operation]:
    """Each feature enters beside soft steps of itself, since the networks treat each band alone."""
    torch = need("torch", "deep")
    count, spreads = len(x), x.std(axis=1).astype(float) + 1e-12
    scaling = Affine.scale(1 / spreads, -x.mean(axis=1) / spreads)
    knots = np.linspace(-1.5, 1.5, 5)
    soft = Dense(
        np.tile(1.5 * np.eye(count), (len(knots), 1)), np.repeat(-1.5 * knots, count), "tanh"
    )
    front = [scaling, Branches(((), (soft,)))]
    mean, spread = float(y.mean()), float(y.std()) or 1.0
    inputs, targets = (
        torch.tensor(run(front, x).T.copy()),
        torch.tensor((y - mean) / spread)[:, None],
    )
    torch.set_num_threads(threads())
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        layers = [torch.nn.Linear(*shape) for shape in pairwise([inputs.shape[1], *_WIDTHS, 1])]
        network = torch.nn.Sequential(
            *(part for layer in layers for part in (layer, torch.nn.SiLU()))
        )[:-1]
        others = torch.optim.Adam(
            [layers[-1].weight, *(layer.bias for layer in layers)], betas=(0.9, 0.99), fused=True
        )
        momenta = [torch.zeros_like(layer.weight) for layer in layers[:-1]]
        for step in range(steps):
            network.zero_grad()
            batch = torch.randint(len(y), (_BATCH,))
            torch.nn.functional.mse_loss(network(inputs[batch]), targets[batch]).backward()
            rate = others.param_groups[0]["lr"] = 0.02 * min(
                20 * (step + 1) / steps, 1 - step / steps
            )
            others.step()
            for layer, momentum in zip(layers, momenta):
                _muon(layer.weight, momentum, rate)
    *hidden, (weights, bias) = (
        [part.detach().numpy().astype(float) for part in layer.parameters()] for layer in layers
    )
    return [
        *front,
        *(Dense(w, b, "silu") for w, b in hidden),
        Affine.of(spread * weights, spread * bias + mean),
    ]
