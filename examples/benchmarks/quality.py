"""Score each method on real recordings: TRAIN and TEST hold a subfolder per source."""

import argparse

from common import HandRolled, timed
from sklearn.pipeline import make_pipeline

from sknmfsep import (
    DiscriminativeNMFSeparator,
    RefinedSeparator,
    ScatteringTransformer,
    SupervisedNMFSeparator,
)
from sknmfsep.datasets import load_sources
from sknmfsep.metrics import evaluate

METHODS = {
    "scikit-learn": HandRolled(),
    "stft": SupervisedNMFSeparator(random_state=0),
    "stft-384": SupervisedNMFSeparator(384, random_state=0),
    "level-1": make_pipeline(ScatteringTransformer(), SupervisedNMFSeparator(random_state=0)),
    "stacked": make_pipeline(
        ScatteringTransformer(max_order=2), SupervisedNMFSeparator(random_state=0)
    ),
    "top-down": make_pipeline(
        ScatteringTransformer(max_order=2),
        SupervisedNMFSeparator(pyramid="top-down", random_state=0),
    ),
    "refined": RefinedSeparator(random_state=0),
    "refined-level-1": make_pipeline(ScatteringTransformer(), RefinedSeparator(random_state=0)),
    "discriminative": DiscriminativeNMFSeparator(random_state=0),
    "refined-discriminative": RefinedSeparator(DiscriminativeNMFSeparator(random_state=0)),
    "discriminative-level-1": make_pipeline(
        ScatteringTransformer(), DiscriminativeNMFSeparator(random_state=0)
    ),
    "discriminative-causal": DiscriminativeNMFSeparator(causal=True, random_state=0),
    "discriminative-large": DiscriminativeNMFSeparator(max_iter=12000, random_state=0),
    "discriminative-level-1-large": make_pipeline(
        ScatteringTransformer(), DiscriminativeNMFSeparator(max_iter=12000, random_state=0)
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:6])
    parser.add_argument("--tmr-db", type=float, nargs="+", default=[0])
    parser.add_argument("--metrics", nargs="+", default=["sdr"])
    args = parser.parse_args()
    train, test = (load_sources(folder, return_X_y=True) for folder in (args.train, args.test))
    for name in args.methods:
        seconds, model = timed(lambda name=name: METHODS[name].fit(*train))
        table = evaluate(model, *test, metrics=args.metrics, tmr_db=args.tmr_db)
        print(f"{name}: fit in {seconds:.1f} s", table.mean("tmr_db"), table, sep="\n", flush=True)


if __name__ == "__main__":
    main()
