"""The networks as heads. On a processor they need no torch, and keep pace with it.

Activations are (features, tokens, pixels): products go to BLAS, and all else runs along pixels.
"""

import importlib.util
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.engine import network_kernels as kernels
from uavhsi.engine.operation import Operation, require, require_array

#: The pixels whose activations stay in the processor's cache, and the tokens in a GPU's batch.
_RUN = 32
_GPU_TOKENS = 2**18
Shapes = dict[str, tuple[int, ...]]


@cache
def has_gpu() -> bool:
    # Importing torch takes seconds, which a machine without the driver is spared.
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        return False
    from uavhsi.engine.torch_networks import device

    return device() != "cpu"


@dataclass(frozen=True, eq=False)
class Network(Operation, kind="network"):
    """`sizes` are the arguments of the torch module, and `names` and `arrays` its state."""

    architecture: str
    sizes: tuple[int, ...]
    names: tuple[str, ...]
    arrays: tuple[Floats, ...]

    @cached_property
    def weights(self) -> dict[str, Floats]:
        return dict(zip(self.names, self.arrays, strict=True))

    def width(self, inputs: int) -> int:
        require(
            all(isinstance(size, int) and 0 < size <= 10_000 for size in self.sizes),
            "a size is out of range",
        )
        shapes = _SHAPES[self.architecture](*self.sizes)
        require(
            self.sizes[0] == inputs and set(shapes) == set(self.names),
            "a network's parts do not fit",
        )
        for name, shape in shapes.items():
            require_array(self.weights[name], "f4", *shape)
        return 1

    @cached_property
    def module(self) -> Any:
        from uavhsi.engine.torch_networks import MODULES, device, torch

        module = MODULES[self.architecture](*self.sizes)
        module.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})
        return module.to(device()).eval()

    def __call__(self, x: Floats) -> Floats:
        if x.shape[1] > 8 * _RUN and has_gpu():
            return self._on_gpu(x)
        forward = (
            self._transformer if self.architecture == "transformer_lstm" else self._convolution
        )
        whole = np.flatnonzero(np.isfinite(x).all(axis=0))
        out = np.full((1, x.shape[1]), np.nan, x.dtype)
        for start in range(0, len(whole), _RUN):
            run = whole[start : start + _RUN]
            last = forward(np.ascontiguousarray(x[:, run], np.float32))
            out[:, run] = self.weights["output.weight"] @ last + self.weights["output.bias"]
        return out

    def _on_gpu(self, x: Floats) -> Floats:
        from uavhsi.engine.torch_networks import device, torch

        # TF32 would keep only three digits.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            pixels = torch.tensor(x.T, dtype=torch.float32, device=device())
            batches = pixels.split(max(1, _GPU_TOKENS // len(x)))
            predicted = torch.cat([self.module(batch) for batch in batches])
        return predicted.cpu().numpy().astype(x.dtype)[None]

    def _times(self, name: str, x: Floats) -> Floats:
        matrix = self.weights[name]
        return (matrix.reshape(len(matrix), -1) @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])

    @cached_property
    def _first_attention(self) -> tuple[Floats, Floats]:
        """A token is a line in its band's value, and so are its first query, key and value."""
        w = self.weights
        projection = w["encoder.0.self_attn.in_proj_weight"]
        level = projection @ (w["position"] + w["embedding.bias"]).T
        return projection @ w["embedding.weight"][:, 0], level

    def _transformer(self, x: Floats) -> Floats:
        w = self.weights
        layers, heads = self.sizes[2:4]
        tokens = kernels.lines(
            w["embedding.weight"][:, 0], (w["position"] + w["embedding.bias"]).T, x
        )
        for layer in range(layers):
            at = f"encoder.{layer}."
            if layer == 0:
                projected = kernels.lines(*self._first_attention, x)
            else:
                projected = self._times(at + "self_attn.in_proj_weight", tokens)
            attended = kernels.attend(projected, w[at + "self_attn.in_proj_bias"], heads)
            change = self._times(at + "self_attn.out_proj.weight", attended)
            kernels.add_and_normalise(
                tokens,
                change,
                w[at + "self_attn.out_proj.bias"],
                w[at + "norm1.weight"],
                w[at + "norm1.bias"],
            )
            hidden = kernels.rectify(
                self._times(at + "linear1.weight", tokens), w[at + "linear1.bias"]
            )
            change = self._times(at + "linear2.weight", hidden)
            kernels.add_and_normalise(
                tokens, change, w[at + "linear2.bias"], w[at + "norm2.weight"], w[at + "norm2.bias"]
            )
        return np.concatenate(
            [self._lstm(tokens, "")[-1], self._lstm(tokens[:, ::-1], "_reverse")[-1]]
        )

    def _convolution(self, x: Floats) -> Floats:
        tokens = x[None]
        for name in ("first", "second"):
            padded = np.zeros((len(tokens), tokens.shape[1] + 2, x.shape[1]), np.float32)
            padded[:, 1:-1] = tokens
            even = tokens.shape[1] // 2 * 2
            taps = np.stack([padded[:, shift : shift + even] for shift in range(3)], axis=1)
            tokens = self._times(f"{name}.weight", taps.reshape(-1, *taps.shape[2:]))
            tokens = kernels.rectify(
                np.maximum(tokens[:, ::2], tokens[:, 1::2]), self.weights[f"{name}.bias"]
            )
        states = np.ascontiguousarray(self._lstm(tokens, "").transpose(1, 0, 2))
        return kernels.attend(
            self._times("attention.weight", states), self.weights["attention.bias"], 1
        ).mean(axis=1)

    @cached_property
    def _gates(self) -> dict[str, tuple[Floats, Floats]]:
        w = self.weights
        ways = [way for way in ("", "_reverse") if f"lstm.bias_ih_l0{way}" in self.names]
        return {
            way: (
                np.hstack([w[f"lstm.weight_ih_l0{way}"], w[f"lstm.weight_hh_l0{way}"]]),
                w[f"lstm.bias_ih_l0{way}"] + w[f"lstm.bias_hh_l0{way}"],
            )
            for way in ways
        }

    def _lstm(self, tokens: Floats, way: str) -> Floats:
        """The state after each token, as (tokens, units, pixels)."""
        matrix, bias = self._gates[way]
        features, count, pixels = tokens.shape
        both = np.empty((count + 1, matrix.shape[1], pixels), np.float32)
        both[:-1, :features] = tokens.transpose(1, 0, 2)
        both[0, features:] = 0
        cell = np.zeros((len(bias) // 4, pixels), np.float32)
        gates = np.empty((len(bias), pixels), np.float32)
        for token in range(count):
            kernels.lstm_step(
                np.matmul(matrix, both[token], out=gates), bias, cell, both[token + 1, features:]
            )
        return both[1:, features:]


def _linear(name: str, outputs: int, *inputs: int) -> Shapes:
    return {f"{name}weight": (outputs, *inputs), f"{name}bias": (outputs,)}


def _lstm_shapes(inputs: int, units: int, *ways: str) -> Shapes:
    parts = {"weight_ih": (inputs,), "weight_hh": (units,), "bias_ih": (), "bias_hh": ()}
    return {
        f"lstm.{part}_l0{way}": (4 * units, *rest) for part, rest in parts.items() for way in ways
    }


def _transformer_shapes(
    bands: int, width: int, layers: int, heads: int, hidden: int, units: int
) -> Shapes:
    require(width % (4 * heads) == 0, "a network's width does not divide among its heads")
    shapes = {
        "position": (bands, width),
        **_linear("embedding.", width, 1),
        **_linear("output.", 1, 2 * units),
    }
    parts = [
        ("self_attn.in_proj_", 3 * width, width),
        ("self_attn.out_proj.", width, width),
        ("linear1.", hidden, width),
        ("linear2.", width, hidden),
        ("norm1.", width),
        ("norm2.", width),
    ]
    for layer in range(layers):
        for name, *shape in parts:
            shapes |= _linear(f"encoder.{layer}.{name}", *shape)  # type: ignore[arg-type]
    return shapes | _lstm_shapes(width, units, "", "_reverse")


def _convolution_shapes(bands: int, filters: int, units: int) -> Shapes:
    require(bands >= 4 and units % 4 == 0, "a network has too few bands or units")
    shapes = _linear("first.", filters, 1, 3) | _linear("second.", 2 * filters, filters, 3)
    return (
        shapes
        | _linear("attention.", 3 * units, units)
        | _linear("output.", 1, units)
        | _lstm_shapes(2 * filters, units, "")
    )


_SHAPES: dict[str, Callable[..., Shapes]] = {
    "transformer_lstm": _transformer_shapes,
    "cnn_lstm_attention": _convolution_shapes,
}
