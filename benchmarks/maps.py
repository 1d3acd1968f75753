"""Trait maps of the reference flight."""

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import uavhsi
from benchmarks import peers
from benchmarks.flights import Flights
from benchmarks.harness import once, seconds, table, warm_command

COLUMNS = (
    "Map",
    "Python (s)",
    "Command (s)",
    "Peak MB",
    "Peer (s)",
    "Ratio, Python",
    "Ratio, command",
)
HEADS = {
    "Random forest, 300 × 10": "rf(n_estimators=300,max_depth=10,max_features=1.0,search=none)",
    "SVR": "svr(C=100,epsilon=0.05,gamma=0.03)",
    "Gradient boosting, 300 × 3": "gbrt(n_estimators=300,max_depth=3)",
    "XGBoost, 300 × 6": "xgboost(n_estimators=300,max_depth=6)",
    "CatBoost, 100 × 6": "catboost(iterations=100,depth=6)",
    "KNN, 5": "knn(5)",
    "MLP, 100": "mlp(hidden_layer_sizes=100,alpha=1)",
    "Kernel ridge": "kernel_ridge",
    "Gaussian process": "gpr",
}


def _row(
    flights: Flights,
    model: object,
    peer: float,
    cube: object = None,
    plain: bool = True,
    **references: object,
) -> tuple:
    cube, references, out = (
        cube or flights.cube(),
        references or {"panels": flights.panels},
        flights.out / "map.tif",
    )

    def work() -> None:
        uavhsi.map_trait(
            model,
            flights.calibrated(cube, **references),
            out,
            plain=plain,
            overwrite=True,
        )

    own = seconds(work)
    options = [part for key, path in references.items() for part in (f"--{key}", path)] + [
        "--plain"
    ] * plain
    whole, peak = warm_command(
        "map",
        model,
        *(cube if isinstance(cube, list) else [cube]),
        *options,
        "-o",
        out,
        "--overwrite",
    )
    return own, whole, peak, peer, peer / own, peer / whole


def _peer(flights: Flights, features: peers.Predict, regressor: object) -> float:
    fitted = regressor.fit(
        features(uavhsi.bands_of(flights.table).to_numpy("f4")), flights.table["SPAD"]
    )
    return peers.best(flights, lambda x: fitted.predict(features(x)))


def linear(flights: Flights) -> None:
    row, model = table("PLSR maps", *COLUMNS), flights.model("plsr", f"{flights.features}+plsr(8)")
    peer = _peer(flights, peers.derivative_features, PLSRegression(8))
    for layout in ("bil", "bsq", "bip"):
        row(layout.upper(), *_row(flights, model, peer, flights.cube(layout)))
    row(
        "BIL, dark and white by column",
        *_row(flights, model, peer, dark=flights.dark, white=flights.white),
    )
    row("BIL, with intervals and applicability", *_row(flights, model, peer, plain=False))
    row("Six strips, with their levelling", *_row(flights, model, peer, flights.strips()))
    levelled, out = flights.calibrated(flights.strips()), flights.out / "map.tif"
    own = seconds(lambda: uavhsi.map_trait(model, levelled, out, plain=True, overwrite=True))
    row("Six strips, once levelled", own, None, None, peer, peer / own, None)
    row("256 lines", *_row(flights, model, peer / 16, flights.cube("small")))
    row(
        "SNV, all bands",
        *_row(
            flights,
            flights.model("snv", "snv+plsr(8)"),
            _peer(flights, peers.snv, PLSRegression(8)),
        ),
    )


def heads(flights: Flights) -> None:
    row = table("Other models", *COLUMNS)
    for number, (name, recipe) in enumerate(HEADS.items()):
        step = uavhsi.recipe(f"{flights.features}+{recipe}").fit(
            uavhsi.bands_of(flights.table), flights.table["SPAD"]
        )[-1]
        library = (
            step.estimator_.set_params(n_jobs=1)
            if hasattr(step.estimator_, "n_jobs")
            else step.estimator_
        )
        scaler = StandardScaler(with_mean=step.scales_x, with_std=step.scales_x).fit(
            peers.derivative_features(uavhsi.bands_of(flights.table).to_numpy("f4"))
        )
        peer = peers.best(
            flights,
            lambda x, s=scaler, m=library: m.predict(s.transform(peers.derivative_features(x))),
            128,
        )
        row(
            name,
            *_row(flights, flights.model(f"head{number}", f"{flights.features}+{recipe}"), peer),
        )


def default_model(flights: Flights) -> None:
    row, library = table("The default model", *COLUMNS), SVR(C=100, epsilon=0.05, gamma=0.03)
    svr = _peer(flights, peers.derivative_features, make_pipeline(StandardScaler(), library))
    row(
        "`auto`, against the peer's SVR",
        *_row(flights, flights.model("auto", "auto"), svr, plain=False),
    )


def deep_forest(flights: Flights) -> None:
    from sklearn.ensemble import RandomForestRegressor

    row, random = (
        table(
            "A forest of unlimited depth on 5,000 rows, 256 lines",
            "Python (s)",
            "Peer (s)",
            "Ratio",
        ),
        np.random.default_rng(0),
    )
    cube = flights.calibrated(flights.cube("small"))
    spectra = (
        uavhsi.transform_cube(cube, "raw").values.reshape(224, -1).T[random.choice(2**18, 5000)]
    )
    features = uavhsi.recipe(flights.features).fit(uavhsi.bands_of(flights.table))
    x = peers.derivative_features(spectra)
    forest = RandomForestRegressor(100, max_features=0.3, random_state=0).fit(
        x, x[:, 12] / x[:, 12].std() + random.normal(0, 0.3, 5000)
    )
    model = uavhsi.as_model(make_pipeline(features, forest))
    own = seconds(lambda: uavhsi.map_trait(model, cube, flights.out / "map.tif", overwrite=True))
    peer = peers.best(flights, lambda x: forest.predict(peers.derivative_features(x)), 128) / 16
    row(own, peer, peer / own)


def networks(flights: Flights) -> None:
    import torch

    row = table("Deep networks (--plain is timed on 256 lines, and scaled)", *COLUMNS)
    for name in ("transformer_lstm", "cnn_lstm_attention"):
        path = flights.model(name, f"{flights.features}+{name}")
        module = next(
            step for step in uavhsi.load_model(path).plan.steps if hasattr(step, "module")
        ).module

        def predict(x: np.ndarray, batch: int, module: object = module) -> np.ndarray:
            with torch.inference_mode():
                torch.set_num_threads(1)
                return torch.cat(
                    [
                        module(part)
                        for part in torch.tensor(300 * peers.derivative_features(x)).split(batch)
                    ]
                ).numpy()

        peer = min(
            peers.script(flights, lambda x, b=batch: predict(x, b), 8, 1)
            for batch in (32, 64, 128, 256, 1024)
        )
        cube = flights.calibrated(flights.cube("small"))
        uavhsi.predict(path, flights.table)
        own = 16 * once(
            lambda p=path, c=cube: uavhsi.map_trait(
                p, c, flights.out / "map.tif", plain=True, overwrite=True
            )
        )
        row(f"`{name}`, `--plain`", own, None, None, peer, peer / own, None)
        own, whole, peak, *_ = _row(flights, path, peer, plain=False)
        row(f"`{name}`, the default map", own, whole, peak, peer, peer / own, peer / whole)
