"""Run the experiment of the study of supervised NMF on multi-lingual overlapped speech.

TRAIN and TEST each hold two subfolders, one per source. OUT gets Table II (bss_eval.csv), Table III
(perceptual.csv), Figures 3 to 5, and the paper's own values. Training files with equal names in
both sources are taken for the same sentence: some are held out, and mixed with the same and with
a different sentence (sentences.csv, and the two rows of Figure 4).
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from sknmfsep import STFTTransformer, SupervisedNMFSeparator, save_model
from sknmfsep.datasets import load_sources, make_mixtures
from sknmfsep.metrics import ScoreTable, evaluate
from sknmfsep.plotting import MixingLevelDisplay, SpectrogramDisplay

LEVELS = (-10, -5, 0, 5, 10)
DIVERGENCES = ("euclidean", "kullback-leibler", "itakura-saito")
BSS = ("sdr", "sir", "sar")
HELD_OUT = 20
# The Euclidean SDR, SIR and SAR of the target in the paper's Table II, at each level.
PAPER = {
    "English-English": [
        (-4.6, 0.6, 4.1, 6.5, 7.8),
        (-6.4, 0.2, 5.0, 9.7, 14.5),
        (4.5, 4.8, 7.6, 8.9, 10.1),
    ],
    "English-Bengali": [
        (-4.3, -0.1, 4.5, 7.4, 9.9),
        (-4.8, -0.3, 5.8, 10.1, 15.6),
        (4.9, 6.5, 8.3, 10.5, 12.2),
    ],
    "English-Marathi": [
        (0.4, 2.8, 5.4, 6.6, 7.0),
        (0.1, 3.4, 8.8, 13.9, 18.1),
        (3.4, 5.1, 6.8, 7.7, 8.1),
    ],
}


def recipe(divergence, max_iter):
    """Plain updates from a random start, 50 atoms, no sparsity, and the mixture's phase."""
    stft = STFTTransformer(n_fft=1024, win_length=512, hop_length=256, window="hamming")
    separator = SupervisedNMFSeparator(
        50,
        divergence=divergence,
        sparsity=0,
        mask_power=None,
        resolution=None,
        speed_change=0,
        solver="mu",
        max_iter=max_iter,
        transform_max_iter=70,
        tol=1e-4,
        max_frames=44_000,  # the paper's eleven and a half minutes
        random_state=0,
    )
    return make_pipeline(stft, separator)


def shared_sentences(train):
    """Return the indices, as (n_sentences, 2), of some sentences that both sources say."""
    first, second = (
        {Path(path).stem: i for i, path in enumerate(train.paths) if train.target[i] == name}
        for name in np.unique(train.target)
    )
    shared = sorted(first.keys() & second.keys())
    count = min(HELD_OUT, len(shared) // 4)
    return np.array([(first[s], second[s]) for s in shared[:count] if count > 1], int).reshape(
        -1, 2
    )


def joined(tables, column):
    """Return one table from several by name, which goes in a column after the level."""
    names = np.concatenate([[name] * len(table["source"]) for name, table in tables.items()])
    rows = {
        key: np.concatenate([t[key] for t in tables.values()])
        for key in next(iter(tables.values()))
    }
    return ScoreTable({"tmr_db": rows["tmr_db"], column: names} | rows)


def means(model, clips, labels, target, metrics):
    table = evaluate(model, clips, labels, metrics=metrics, tmr_db=LEVELS, target=target)
    if table.omissions():
        print(table.omissions())
    table = table.mean("tmr_db", "source")
    return ScoreTable({name: table[name] for name in ("tmr_db", "source", *metrics)})


def by_divergence(models, clips, labels, target):
    return {name: means(model, clips, labels, target, BSS) for name, model in models.items()}


def compare_sentences(models, train, held_out, target):
    """Score the same clips in two pairings; `evaluate` pairs clips in the order given."""
    different = np.c_[held_out[:, 0], np.roll(held_out[:, 1], 1)]
    return {
        name: by_divergence(
            models, [train.data[i] for i in pairs.flat], train.target[pairs.ravel()], target
        )
        for name, pairs in (("same sentence", held_out), ("different sentences", different))
    }


def draw_levels(rows, target, path):
    figure = plt.figure(figsize=(11, 3.2 * len(rows)), layout="constrained")
    for part, (title, tables) in zip(
        figure.subfigures(len(rows), squeeze=False).flat, rows.items()
    ):
        MixingLevelDisplay(tables, BSS, source=target).plot(part)
        part.suptitle(title)
    figure.savefig(path, dpi=90)


def paper_tables(target):
    keys = {"tmr_db": np.array(LEVELS, float), "source": np.array([target] * len(LEVELS))}
    return {
        f"paper, {name}": ScoreTable(keys | dict(zip(BSS, np.array(values))))
        for name, values in PAPER.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--target", help="the target source (default: the first by name)")
    parser.add_argument("--max-iter", type=int, default=200)
    args = parser.parse_args()
    train, test, out = load_sources(args.train), load_sources(args.test), args.output
    if len(set(train.target)) != 2 or set(train.target) != set(test.target):
        parser.error("TRAIN and TEST must hold the same two subfolders.")
    target, held_out = args.target or min(train.target), shared_sentences(train)
    kept = np.setdiff1d(range(len(train.data)), held_out)
    clips, labels = [train.data[i] for i in kept], train.target[kept]
    models = {name: recipe(name, args.max_iter).fit(clips, labels) for name in DIVERGENCES}
    save_model(models["euclidean"], out / "euclidean.npz")

    scores = by_divergence(models, test.data, test.target, target)
    perceptual = means(models["euclidean"], test.data, test.target, target, ("pesq_raw", "stoi"))
    tables = {"bss_eval": joined(scores, "divergence"), "perceptual": perceptual}
    rows = {"test clips": scores}
    if len(held_out):
        rows = compare_sentences(models, train, held_out, target)
        tables["sentences"] = joined(
            {k: joined(v, "divergence") for k, v in rows.items()}, "pairing"
        )
    tables["paper"] = joined(paper_tables(target), "languages")
    for name, table in tables.items():
        table.to_csv(out / f"{name}.csv")
        print(f"\n{name}.csv\n{table}")

    X, y = make_mixtures(test.data, test.target, n_mixtures=1, length=64000, random_state=0)
    display = SpectrogramDisplay.from_estimator(models["euclidean"], X[0], y[0], pitch=True)
    display.figure_.savefig(out / "figure3.png", dpi=90)
    draw_levels(rows, target, out / "figure4.png")
    beside_paper = {"this run": scores["euclidean"]} | paper_tables(target)
    draw_levels({"Euclidean distance": beside_paper}, target, out / "figure5.png")


if __name__ == "__main__":
    main()
