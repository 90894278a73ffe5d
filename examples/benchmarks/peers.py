"""Time separation, metrics and scattering beside scikit-learn, mir_eval and kymatio."""

import numpy as np
from common import RATE, HandRolled, compare, joined, parser_for, recordings, timed
from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D
from mir_eval.separation import bss_eval_sources

from sknmfsep import RefinedSeparator, ScatteringTransformer, SupervisedNMFSeparator
from sknmfsep.metrics import bss_eval, sdr


def separation(clips, labels, mixtures):
    models = SupervisedNMFSeparator(random_state=0), HandRolled()
    fits = (timed(lambda m=m: m.fit(clips, labels), n)[0] for m, n in zip(models, (3, 1)))
    compare("fit", *fits, "scikit-learn")
    theirs = timed(lambda: models[1].predict(mixtures), 9)[0]
    refined = RefinedSeparator(random_state=0).fit(clips, labels)
    for name, model in (("predict", models[0]), ("refined predict", refined)):
        compare(name, timed(lambda m=model: m.predict(mixtures), 9)[0], theirs, "scikit-learn")
    return models[0].predict(mixtures)


def metrics(truth, estimates):
    theirs, expected = timed(lambda: bss_eval_sources(truth, estimates, False), 5)
    for metric in (sdr, bss_eval):
        ours, found = timed(lambda m=metric: m(truth, estimates), 20)
        error = np.abs(np.atleast_2d(found) - expected[: len(np.atleast_2d(found))]).max()
        compare(f"{metric.__name__}, within {error:.0e} dB", ours, theirs, "mir_eval")


def scattering(audio):
    for Q in (32, 8):
        theirs = ScatteringNumPy1D(J=11, shape=len(audio), Q=Q, T=2048)
        ours = ScatteringTransformer(J=11, Q=Q, T=2048, hop_length=2048, max_order=2).fit()
        first = timed(lambda f=ours: f.transform([audio]))[0]
        times = (
            timed(lambda f=ours: f.transform([audio]), 5)[0],
            timed(lambda f=theirs: f(audio), 2)[0],
        )
        compare(f"scattering at Q={Q} (first call {first:.3g} s)", *times, "kymatio")


def main():
    clips, labels = recordings(parser_for(__doc__).parse_args().folder)
    own = [[c for c, label in zip(clips, labels) if label == name] for name in np.unique(labels)]
    truth = np.stack([joined(source, 120).reshape(30, 4 * RATE) for source in own], axis=1)
    estimates = separation(clips, labels, truth.sum(axis=1))
    metrics(truth[0].astype(float), estimates[0].astype(float))
    scattering(joined(clips, 10))


if __name__ == "__main__":
    main()
