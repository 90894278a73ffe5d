"""Separation metrics, and scorers that put them in a search.

Every metric takes ``(reference, estimate)`` with time last, and gives one value per source. Every
scorer takes ``(estimator, X, y)`` with either kind of `y`, and gives the mean.
"""

from ._measures.bss import bss_eval, sdr, si_sdr
from ._measures.perceptual import pesq, stoi
from ._scoring.evaluation import ScoreTable, evaluate
from ._scoring.scorers import make_multimetric_scorer, make_separation_scorer

sdr_scorer = make_separation_scorer("sdr")
sir_scorer = make_separation_scorer("sir")
sar_scorer = make_separation_scorer("sar")
si_sdr_scorer = make_separation_scorer("si_sdr")
stoi_scorer = make_separation_scorer("stoi")
estoi_scorer = make_separation_scorer("estoi")
pesq_scorer = make_separation_scorer("pesq")
bss_eval_scorer = make_multimetric_scorer(("sdr", "sir", "sar"))

__all__ = [
    "ScoreTable",
    "bss_eval",
    "bss_eval_scorer",
    "estoi_scorer",
    "evaluate",
    "make_multimetric_scorer",
    "make_separation_scorer",
    "pesq",
    "pesq_scorer",
    "sar_scorer",
    "sdr",
    "sdr_scorer",
    "si_sdr",
    "si_sdr_scorer",
    "sir_scorer",
    "stoi",
    "stoi_scorer",
]
