"""The two networks as torch modules, for training and for a GPU. Each band is one token."""

from typing import Any

import numpy as np

from uavhsi.errors import need

torch = need("torch", "deep")
nn = torch.nn


class Dropout:
    """Dropout from a random stream of its own, so that networks can train side by side and repeat.

    Its masks also take a fraction of the time of torch's.
    """

    def __init__(self, share: float = 0.2, seed: int = 0) -> None:
        self.share = share
        self.random = np.random.default_rng(seed)

    def __call__(self, x: Any) -> Any:
        draws = self.random.bit_generator.random_raw(x.numel() // 4 + 1).view(np.uint16)
        kept = draws[: x.numel()].reshape(x.shape) >= int(self.share * 2**16)
        return x * torch.from_numpy(kept * np.float32(1 / (1 - self.share))).to(x.device)


def _encoded(layer: Any, tokens: Any, dropout: Dropout) -> Any:
    """What torch's encoder layer gives in training, with our own dropout."""
    attention = layer.self_attn
    projected = nn.functional.linear(tokens, attention.in_proj_weight, attention.in_proj_bias)
    query, key, value = projected.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
    weights = (query * attention.head_dim**-0.5 @ key.transpose(2, 3)).softmax(dim=3)
    attended = (dropout(weights) @ value).transpose(1, 2).flatten(2)
    tokens = layer.norm1(tokens + dropout(attention.out_proj(attended)))
    hidden = dropout(layer.linear1(tokens).relu())
    return layer.norm2(tokens + dropout(layer.linear2(hidden)))


class TransformerLSTM(nn.Module):  # type: ignore[name-defined]
    def __init__(
        self,
        bands: int,
        width: int = 64,
        layers: int = 2,
        heads: int = 4,
        feed_forward: int = 128,
        units: int = 64,
        dropout: Dropout | None = None,
    ) -> None:
        super().__init__()
        self.dropout = dropout or Dropout()
        self.embedding = nn.Linear(1, width)
        angles = torch.arange(bands)[:, None] * 1e-4 ** (torch.arange(width) // 2 * 2 / width)
        self.register_buffer(
            "position", torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())
        )
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, feed_forward, batch_first=True)
            for _ in range(layers)
        )
        self.lstm = nn.LSTM(width, units, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * units, 1)

    def forward(self, x: Any) -> Any:
        tokens = self.embedding(x[..., None]) + self.position
        for layer in self.encoder:
            tokens = _encoded(layer, tokens, self.dropout) if self.training else layer(tokens)
        return self.output(torch.cat(tuple(self.lstm(tokens)[1][0]), dim=1))[:, 0]


class ConvLSTMAttention(nn.Module):  # type: ignore[name-defined]
    def __init__(
        self, bands: int, filters: int = 64, units: int = 64, dropout: Dropout | None = None
    ) -> None:
        super().__init__()
        self.first = nn.Conv1d(1, filters, 3, padding=1)
        self.second = nn.Conv1d(filters, 2 * filters, 3, padding=1)
        self.lstm = nn.LSTM(2 * filters, units, batch_first=True)
        self.attention = nn.Linear(units, 3 * units)
        self.dropout = dropout or Dropout()
        self.output = nn.Linear(units, 1)

    def forward(self, x: Any) -> Any:
        x = x[:, None]
        for convolution in (self.first, self.second):
            x = nn.functional.max_pool1d(convolution(x).relu(), 2)
        query, key, value = self.attention(self.lstm(x.transpose(1, 2))[0]).chunk(3, dim=2)
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        pooled = attended.mean(dim=1)
        return self.output(self.dropout(pooled) if self.training else pooled)[:, 0]


MODULES = {"transformer_lstm": TransformerLSTM, "cnn_lstm_attention": ConvLSTMAttention}


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
