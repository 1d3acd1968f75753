"""The two networks as torch modules, for training and for a GPU. Each band is one token."""

from typing import Any

from uavhsi.errors import need

torch = need("torch", "deep")
nn = torch.nn


class TransformerLSTM(nn.Module):  # type: ignore[name-defined]
    def __init__(
        self,
        bands: int,
        width: int = 64,
        layers: int = 2,
        heads: int = 4,
        feed_forward: int = 128,
        units: int = 64,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.embedding = nn.Linear(1, width)
        angles = torch.arange(bands)[:, None] * 1e-4 ** (torch.arange(width) // 2 * 2 / width)
        self.register_buffer(
            "position", torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())
        )
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, feed_forward, dropout, batch_first=True)
            for _ in range(layers)
        )
        self.lstm = nn.LSTM(width, units, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * units, 1)

    def forward(self, x: Any) -> Any:
        tokens = self.embedding(x[..., None]) + self.position
        for layer in self.encoder:
            tokens = layer(tokens)
        return self.output(torch.cat(tuple(self.lstm(tokens)[1][0]), dim=1))[:, 0]


class ConvLSTMAttention(nn.Module):  # type: ignore[name-defined]
    def __init__(
        self, bands: int, filters: int = 64, units: int = 64, dropout: float = 0.2
    ) -> None:
        super().__init__()
        self.first = nn.Conv1d(1, filters, 3, padding=1)
        self.second = nn.Conv1d(filters, 2 * filters, 3, padding=1)
        self.lstm = nn.LSTM(2 * filters, units, batch_first=True)
        self.attention = nn.Linear(units, 3 * units)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(units, 1)

    def forward(self, x: Any) -> Any:
        x = x[:, None]
        for convolution in (self.first, self.second):
            x = nn.functional.max_pool1d(convolution(x).relu(), 2)
        query, key, value = self.attention(self.lstm(x.transpose(1, 2))[0]).chunk(3, dim=2)
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        return self.output(self.dropout(attended.mean(dim=1)))[:, 0]


MODULES = {"transformer_lstm": TransformerLSTM, "cnn_lstm_attention": ConvLSTMAttention}


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
