"""Neural networks: a small dense one, and the two deep ones of the apple study."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import KW_ONLY
from itertools import product
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from uavhsi.engine.affine import Affine
from uavhsi.engine.networks import Network
from uavhsi.engine.operation import Operation
from uavhsi.errors import RecipeError
from uavhsi.estimators.regressors.regressor import Regressor, standardising
from uavhsi.estimators.regressors.tuning import Space, Span, Tuned
from uavhsi.estimators.selectors.selector import subsamples
from uavhsi.estimators.step import Rows, estimator
from uavhsi.parallel import progress

#: torch draws from one random stream, so networks that trained side by side would not repeat.
_one_at_a_time = threading.Lock()


@estimator
class MLP(Tuned):
    """scikit-learn's multilayer perceptron, on standardised features and target."""

    hidden_layer_sizes: Any = None
    alpha: Any = None

    scales_y = True

    def _make(self, **settings: Any) -> Any:
        from sklearn.neural_network import MLPRegressor

        return MLPRegressor(random_state=self.random_state, **settings)

    def _space(self, samples: int, features: int, spread: float) -> Space:
        return Space(
            {"hidden_layer_sizes": (16,), "solver": "lbfgs", "max_iter": 150, "alpha": 1.0},
            {"alpha": [0.3, 3.0, 30.0]},
            {"alpha": Span(0.01, 100.0, True), "hidden_layer_sizes": Span(2, 64)},
            {"hidden_layer_sizes": list(product(range(1, 21), repeat=2))},
        )


@estimator
class _Deep(Regressor):
    """Adam on the squared error, until some held-out groups stop improving. See ``losses_``."""

    _: KW_ONLY
    dropout: float = 0.2
    learning_rate: float = 0.001
    batch_size: int = 16
    epochs: int = 200
    patience: int = 20
    validation_share: float = 0.15
    random_state: int | None = 0

    architecture: ClassVar[str]

    def _sizes(self, bands: int) -> tuple[int, ...]:
        raise NotImplementedError

    def _head(self, rows: Rows) -> Sequence[Operation]:
        from uavhsi.engine.torch_networks import MODULES, torch

        sizes, random = self._sizes(len(rows.features)), np.random.default_rng(self.random_state)
        (x, scaling), mean, spread = standardising(rows.x), rows.y.mean(), rows.y.std() or 1.0
        train = subsamples(rows.groups, 1 - self.number("validation_share", 0.01, 0.5), 1, random)[
            0
        ]
        if len(train) == len(x):  # too few groups for that share
            train = rows.folds(len(x), self.random_state)[0][0]
        self.stopping_rows_ = np.setdiff1d(np.arange(len(x)), train)
        with _one_at_a_time, torch.random.fork_rng():
            before = torch.get_num_threads()
            torch.set_num_threads(1)  # batches this small gain nothing from more, and sums repeat
            try:
                torch.manual_seed(int(random.integers(2**31)))
                module = MODULES[self.architecture](*sizes, dropout=self.number("dropout", 0, 0.9))
                state = self._train(module, x, (rows.y - mean) / spread, train, random)
            finally:
                torch.set_num_threads(before)
        self.network_ = Network(
            self.architecture,
            sizes,
            tuple(state),
            tuple(array.cpu().numpy() for array in state.values()),
        )
        return [scaling, self.network_, Affine.of([[spread]], mean)]

    def _train(
        self, module: Any, x: Any, y: Any, train: Any, random: np.random.Generator
    ) -> dict[str, Any]:
        from uavhsi.engine.torch_networks import device, torch

        x, y = (torch.tensor(array, dtype=torch.float32, device=device()) for array in (x, y))
        optimiser = torch.optim.Adam(
            module.to(device()).parameters(), self.number("learning_rate", 1e-8, 1), fused=True
        )
        size, patience, held = (
            self.whole("batch_size", 1),
            self.whole("patience", 1),
            self.stopping_rows_,
        )
        losses: list[tuple[float, float]] = []
        with progress("Training", self.whole("epochs", 1)) as advance:
            for epoch in range(self.epochs):
                module.train()
                total = 0.0
                for batch in np.split(random.permutation(train), range(size, len(train), size)):
                    optimiser.zero_grad()
                    loss = torch.nn.functional.mse_loss(module(x[batch]), y[batch])
                    loss.backward()
                    optimiser.step()
                    total += loss.item() * len(batch)
                with torch.no_grad():
                    losses.append(
                        (
                            total / len(train),
                            torch.nn.functional.mse_loss(module.eval()(x[held]), y[held]).item(),
                        )
                    )
                if not np.isfinite(losses[-1]).all():
                    raise RecipeError(f"{self.architecture} diverged. Lower its learning_rate.")
                if (best := int(np.argmin([loss for _, loss in losses]))) == epoch:
                    state = copy.deepcopy(module.state_dict())
                elif epoch - best >= patience:
                    break
                advance(1)
        self.losses_, self.tuned_["epochs"] = (
            pd.DataFrame(losses, columns=["training", "validation"]),
            best + 1,
        )
        return state


@estimator
class TransformerLSTM(_Deep):
    """Transformer encoder layers over the bands, then a bidirectional LSTM. Needs ``deep``."""

    width: int = 64
    layers: int = 2
    heads: int = 4
    feed_forward: int = 128
    units: int = 64

    architecture = "transformer_lstm"

    def _sizes(self, bands: int) -> tuple[int, ...]:
        sizes = [
            self.whole(name, 1, 1024)
            for name in ("width", "layers", "heads", "feed_forward", "units")
        ]
        if self.width % (4 * self.heads):
            raise RecipeError(
                "The width of transformer_lstm must be a multiple of four times its heads."
            )
        return bands, *sizes


@estimator
class ConvLSTMAttention(_Deep):
    """Two convolutions with pooling, an LSTM and self-attention. Needs ``deep``."""

    filters: int = 64
    units: int = 64

    architecture = "cnn_lstm_attention"

    def _sizes(self, bands: int) -> tuple[int, ...]:
        if bands < 4 or self.whole("units", 4, 1024) % 4:
            raise RecipeError(
                f"cnn_lstm_attention needs at least four bands (it gets {bands} feature(s)), "
                "and units in fours."
            )
        return bands, self.whole("filters", 1, 1024), self.units
