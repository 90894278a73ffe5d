"""Time every feature through every interface, on small and large inputs, against real time."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import RATE, command, joined, matmul_rate, parser_for, recordings, row, timed
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sknmfsep
from sknmfsep import ScatteringTransformer, STFTTransformer, SupervisedNMFSeparator, metrics
from sknmfsep.datasets import load_audio, make_conversation


def models_of(clips, labels):
    def supervised(*front_end, **settings):
        return make_pipeline(*front_end, SupervisedNMFSeparator(random_state=0, **settings))

    models = {
        "supervised, STFT": supervised(),
        "supervised, STFT pipeline": supervised(STFTTransformer()),
        "supervised, scattering": supervised(ScatteringTransformer()),
        "supervised, top-down pyramid": supervised(
            ScatteringTransformer(max_order=2), pyramid="top-down"
        ),
        "supervised, 8 free atoms": supervised(n_free_components=8),
        # Its speed does not depend on how long it was trained.
        "discriminative, STFT": sknmfsep.DiscriminativeNMFSeparator(max_iter=100, random_state=0),
        "refined": sknmfsep.RefinedSeparator(random_state=0),
        "conversation": sknmfsep.ConversationSeparator(random_state=0),
    }
    fitted = {name: model.fit(clips, labels) for name, model in models.items()}
    return fitted | {"denoiser": sknmfsep.load_denoiser()}


def inputs_of(audio):
    return {
        "1 s": audio[None, :RATE],
        "1 min": audio[None, : 60 * RATE],
        "1 h": audio[None],
        "1000 x 0.5 s": audio[: 500 * RATE].reshape(1000, -1),
    }


def turns_of(clips, labels):
    """Return an hour in which the sources take turns, for the stages that look for them."""
    return np.resize(make_conversation(clips, labels, random_state=0)[0], 3600 * RATE)


def shortest(job):
    """Repeat a quick job, as the first use of fresh memory can take longer than the work."""
    first = timed(job)[0]
    return first if first > 4.5 else min(first, timed(job, 1 if first > 1 else 3)[0])


def by_length(models, audio, talk):
    jobs = {
        "STFT": STFTTransformer().transform,
        "scattering": ScatteringTransformer().transform,
        "scattering, two levels": ScatteringTransformer(max_order=2).transform,
        **{name: model.predict for name, model in models.items()},
        "sdr": lambda X: metrics.sdr(X, X + X[:, ::-1]),
        "bss_eval": lambda X: metrics.bss_eval(
            np.stack([X, X[:, ::-1]], 1), np.stack([X, X**2], 1)
        ),
    }
    row("Times real time", inputs_of(audio))
    for name, job in jobs.items():
        inputs = inputs_of(talk if name.startswith("conversation") else audio)
        seconds = [shortest(partial(job, X)) for X in inputs.values()]
        row(name, [f"{X.size / RATE / taken:.0f}" for X, taken in zip(inputs.values(), seconds)])


def by_rank(clips, labels, mixture):
    peak, ranks = matmul_rate(), (8, 64, 192, 1000)
    row("Atoms per source", ranks)
    for n_sources, y in ((len(set(labels)), labels), (5, np.arange(len(clips)) % 5)):
        models = [SupervisedNMFSeparator(rank, random_state=0) for rank in ranks]
        row(
            f"fit, {n_sources} sources (s)",
            [f"{timed(lambda m=m, y=y: m.fit(clips, y))[0]:.2f}" for m in models],
        )
        cells = []
        for model in models:
            seconds = timed(lambda m=model: m.predict([mixture]), 2)[0]
            work = (
                4 * model.model_.codebooks[0].atoms.size * model.model_.n_steps * len(mixture) / 256
            )
            cells.append(f"{len(mixture) / RATE / seconds:.0f} ({work / seconds / peak:.0%})")
        row("  predict, x real time (of peak)", cells)


def by_threads(clips, labels, mixture):
    models = [SupervisedNMFSeparator(random_state=0, n_jobs=n) for n in (1, 2)]
    for name, job in (
        ("fit", lambda m: m.fit(clips, labels)),
        ("transform", lambda m: m.transform([mixture])),
    ):
        one, two = (timed(lambda m=m, f=job: f(m), 5)[0] for m in models)
        row(f"{name}, n_jobs=2 over n_jobs=1", [f"{one / two:.2f}x"])


def searching(clips, labels):
    for kind, name in (
        (SupervisedNMFSeparator, "sparsity"),
        (sknmfsep.RefinedSeparator, "separator__sparsity"),
        (sknmfsep.ConversationSeparator, "separator__separator__sparsity"),
    ):
        search = GridSearchCV(kind(random_state=0), {name: [0.1, 0.2]}, cv=2, refit=False)
        cells = [timed(lambda m=m: m.fit(clips, labels))[0] for m in (search.estimator, search)]
        row(f"{kind.__name__}: fit, search", [f"{seconds:.2f} s" for seconds in cells])


def streaming(model, audio):
    stream, start = sknmfsep.StreamingSeparator(model), time.process_time()
    for block in audio.reshape(-1, 256):
        stream.process(block)
    load = (time.process_time() - start) * RATE / len(audio)
    row(
        f"stream, {type(model).__name__}",
        [f"{load:.1%} of a core", f"{1000 * stream.latency_seconds:.0f} ms"],
    )


def seated(clips, labels):
    """Return a minute of a conversation in 48 kHz stereo, with each source in its own place."""
    tracks = make_conversation(clips, labels, random_state=0)[1][:, : 60 * RATE]
    right = sum(np.roll(track, 4 * seat - 2) / (1 + seat) for seat, track in enumerate(tracks))
    return soxr.resample(np.c_[tracks.sum(axis=0), right], RATE, 48000)


def command_line(folder, stereo, hours):
    with tempfile.TemporaryDirectory() as scratch:
        model, recording = Path(scratch, "model.npz"), Path(scratch, "long.wav")
        command("sknmfsep --help", "--help")
        command("sknmfsep demo", "demo", "-o", scratch)
        command("sknmfsep train", "train", folder, "-o", model)
        command("sknmfsep evaluate", "evaluate", model, folder)
        row("load_model", [f"{timed(lambda: sknmfsep.load_model(model), 3)[0]:.3f} s"])
        for minutes in (1, *(round(60 * length) for length in hours)):
            with soundfile.SoundFile(recording, "w", 48000, 2) as file:
                for _ in range(minutes):
                    file.write(stereo)
            if minutes == 1:
                row(
                    "load_audio, 1 min of 48 kHz stereo",
                    [f"{timed(lambda: load_audio(recording), 3)[0]:.3f} s"],
                )
            for name, arguments in (
                ("separate", [model, recording]),
                ("split", [recording, "--speakers", "2"]),
                ("denoise", [recording]),
            ):
                with tempfile.TemporaryDirectory() as out:
                    command(f"sknmfsep {name}, {minutes} min", name, *arguments, "-o", out)


def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "--hours", type=float, nargs="*", default=[1], help="lengths of the long file"
    )
    parser.add_argument("--only", choices=["lengths", "ranks", "threads", "searches", "commands"])
    args = parser.parse_args()
    clips, labels = recordings(args.folder)
    audio = joined(clips, 3600)
    audio += np.roll(audio, 1_234_567) * np.linspace(0.7, 1.4, len(audio), dtype=np.float32)
    if args.only in (None, "lengths"):
        by_length(models_of(clips, labels), audio, turns_of(clips, labels))
    if args.only in (None, "ranks"):
        by_rank(clips, labels, audio[: 60 * RATE])
    if args.only in (None, "threads"):
        by_threads(clips, labels, audio[: 600 * RATE])
        for kind in (
            SupervisedNMFSeparator,
            sknmfsep.RefinedSeparator,
            sknmfsep.ConversationSeparator,
        ):
            streaming(kind(random_state=0).fit(clips, labels), audio[: 32 * RATE])
    if args.only in (None, "searches"):
        searching(clips, labels)
    if args.only in (None, "commands"):
        command_line(args.folder, seated(clips, labels), args.hours)


if __name__ == "__main__":
    main()
