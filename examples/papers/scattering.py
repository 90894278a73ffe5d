"""Run the experiment of the paper on discriminative NMF over a scattering pyramid.

TRAIN and TEST each hold a subfolder per source. OUT gets the paper's Table 1 as it is read here
(table1.csv), its Table 2 with our rows and 95% intervals (table2.csv, table2.png), and the models.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from sknmfsep import (
    DiscriminativeNMFSeparator,
    RefinedSeparator,
    ScatteringTransformer,
    STFTTransformer,
    SupervisedNMFSeparator,
    save_model,
)
from sknmfsep.datasets import load_sources, make_mixtures
from sknmfsep.metrics import ScoreTable, bss_eval

TABLE_1 = {
    "sample_rate": 16000,
    "tmr_db": 0,
    "Q": 32,
    "J": 8,
    "normalization": 1e-3,
    "iterations": 70,
}
# SDR, SIR and SAR as the paper prints them, on TIMIT. They are quoted, not reproduced.
QUOTED = {
    "NMF": (6.008, 8.722, 7.624),
    "DNN": (7.7, 11.53, 8.07),
    "DNNcIRM": (7.4, 12.0, 7.5),
    "DNNcIRM-dis": (7.67, 12.83, 7.89),
    "KL+TC+Wiener": (np.nan, 7.1152, np.nan),
    "MPS": (8.25, 11.45, 9.67),
    "MPS-WTA": (8.17, 11.33, 9.61),
    "Proposed NMF": (9.491, 13.594, 10.396),
}


def models(steps):
    def wavelets(order):
        return ScatteringTransformer(J=TABLE_1["J"], Q=TABLE_1["Q"], max_order=order)

    def nmf(**settings):
        return SupervisedNMFSeparator(
            400,
            divergence="euclidean",
            sparsity=0.1,
            resolution=None,
            speed_change=0,
            transform_max_iter=TABLE_1["iterations"],
            random_state=0,
            **settings,
        )

    scaled = {"normalization": TABLE_1["normalization"]}
    return {
        "stft": make_pipeline(STFTTransformer(n_fft=1024, hop_length=512), nmf()),
        "level-1": make_pipeline(wavelets(1), nmf(**scaled)),
        "levels-1+2": make_pipeline(wavelets(2), nmf(pyramid="top-down", **scaled)),
        "discriminative": make_pipeline(
            wavelets(1), DiscriminativeNMFSeparator(max_iter=steps, random_state=0)
        ),
    }


def ideal_mask(mixtures, truth):
    """Separate with Wiener masks made from the true sources: the ceiling of this family."""
    stft = STFTTransformer()
    powers = [np.asarray(stft.transform(sources)) ** 2 + 1e-20 for sources in truth]
    return stft.inverse_transform(stft.transform(mixtures), [p / p.sum(axis=0) for p in powers])


def summary(truth, estimates):
    """Return each metric's mean and the half-width of its 95% interval over mixtures."""
    by_mixture = np.nanmean([bss_eval(*pair) for pair in zip(truth, estimates)], axis=2)
    half = stats.t.ppf(0.975, len(by_mixture) - 1) * stats.sem(by_mixture)
    return np.c_[by_mixture.mean(axis=0), half].ravel()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, help="the budget of discriminative training")
    args = parser.parse_args()
    train, test, out = load_sources(args.train), load_sources(args.test), args.output
    if set(train.target) != set(test.target):
        parser.error("TRAIN and TEST must hold the same subfolders.")
    X, y = make_mixtures(test.data, test.target, tmr_db=TABLE_1["tmr_db"], random_state=0)
    rows = {}
    for name, model in models(args.steps).items():
        variants = {name: model.fit(train.data, train.target)}
        if name in ("level-1", "discriminative"):
            refined = RefinedSeparator(FrozenEstimator(model), random_state=0)
            variants[f"{name}, refined"] = refined.fit(train.data, train.target)
        for label, fitted in variants.items():
            rows[label] = summary(y, fitted.predict(X))
            save_model(fitted, out / f"{label.replace(', ', '-')}.npz")
    rows["ideal mask"] = summary(y, ideal_mask(X, y))
    origins = ["measured"] * len(rows) + ["quoted"] * len(QUOTED)
    rows |= {name: np.c_[scores, [np.nan] * 3].ravel() for name, scores in QUOTED.items()}

    columns = [f"{metric}{part}" for metric in ("sdr", "sir", "sar") for part in ("", "_ci95")]
    table = ScoreTable(method=np.array(list(rows)), origin=np.array(origins))
    table.update(zip(columns, np.transpose(list(rows.values()))))
    table.to_csv(out / "table2.csv")
    settings = ScoreTable(setting=np.array(list(TABLE_1)), value=np.array(list(TABLE_1.values())))
    settings.to_csv(out / "table1.csv")
    print(table)

    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    for origin, label in (("measured", "measured here"), ("quoted", "quoted, on TIMIT")):
        own = (table["origin"] == origin) & np.isfinite(table["sdr"])
        errors = table["sdr_ci95"][own] if origin == "measured" else None
        ax.barh(table["method"][own], table["sdr"][own], xerr=errors, label=label)
    ax.set(xlabel="SDR (dB)")
    ax.invert_yaxis()
    ax.legend()
    figure.savefig(out / "table2.png", dpi=90)


if __name__ == "__main__":
    main()
