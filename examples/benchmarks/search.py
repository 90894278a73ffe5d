"""Time a whole search of 18 candidates beside the same one on scikit-learn's NMF and mir_eval."""

import numpy as np
from common import HandRolled, compare, parser_for, recordings, timed
from mir_eval.separation import bss_eval_sources
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from sknmfsep import SupervisedNMFSeparator
from sknmfsep.datasets import make_mixtures
from sknmfsep.metrics import sdr_scorer

GRID = {
    "n_components": [32, 64],
    "divergence": ["euclidean", "kullback-leibler", "itakura-saito"],
    "sparsity": [0.0, 0.1, 0.3],
}


def mir_eval_scorer(model, clips, labels):
    mixtures, truth = make_mixtures(clips, labels, random_state=0)
    pairs = zip(truth, model.predict(mixtures))
    return np.mean([bss_eval_sources(*pair, compute_permutation=False)[0] for pair in pairs])


def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "--peer-sparsities",
        type=float,
        nargs="+",
        default=GRID["sparsity"],
        help="fewer values shorten the peer's search, which is slow",
    )
    args = parser.parse_args()
    clips, labels = recordings(args.folder)

    def search(model, grid, scoring):
        options = {"scoring": scoring, "cv": StratifiedKFold(3), "n_jobs": -1}
        seconds, found = timed(lambda: GridSearchCV(model, grid, **options).fit(clips, labels))
        count = len(found.cv_results_["params"])
        print(f"{count} candidates in {seconds:.1f} s: {found.best_params_}")
        print(f"  best held-out SDR {found.best_score_:.2f} dB", flush=True)
        return seconds

    ours = search(SupervisedNMFSeparator(random_state=0), GRID, sdr_scorer)
    theirs = search(HandRolled(), GRID | {"sparsity": args.peer_sparsities}, mir_eval_scorer)
    compare("search", ours, theirs, "scikit-learn and mir_eval")


if __name__ == "__main__":
    main()
