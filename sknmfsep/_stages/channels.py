"""Surveying a recording of several channels, and choosing how to use them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from .._audio.blocks import Block, ChunkedSignal, Signal
from .._audio.excerpts import excerpt_of
from .._spatial.seats import Seats, seat_evidence
from .._spatial.wiener import Basis, against_the_rest, covariance, normalised, powers, resemblance
from .._turns.activity import class_probabilities, is_speech, runs
from .._utils.arrays import move, to_numpy
from .._utils.parameters import at_rate
from .._utils.threads import parallel_map
from .base import Stage, separate_signal
from .listener import Timeline
from .spatial import PIECE_FRAMES, Demixing, OneSignal, Room, WienerStage, long_stft, spectra_of
from .turns import TurnStage, timeline_of

# Channels whose second component is this far down are copies of one signal.
_COPY_DB = 45
_TRIALS, _TRIAL_SAMPLES, _LEAST_GAIN_DB = 3, 40_000, 0.3
# Without turns, this much is separated to find the places, in so many rounds.
_OVERLAPPED_SECONDS, _ROUNDS, _DOMINANT, _SAME_PLACE = 60, 4, 0.8, 0.93
_FEWEST_FRAMES = 24
# With good separation at hand, a missed overlap costs more than a slightly long one.
_OVERLAP_FRAMES = 7


def surveyed_in_channels(stage: Stage, signal: Signal) -> Stage:
    """Return the stage for a recording, with the use of its channels that separates it best."""
    if signal.audio.shape[0] == 1:
        return stage.surveyed(signal)
    excerpt, stride = excerpt_of(signal)
    if stride == 1 and isinstance(signal, ChunkedSignal):  # all is in memory, so decode it no more
        signal = Signal(move(excerpt, signal.audio))
    scale = float(np.abs(excerpt).max(initial=0)) or 1.0
    sample = (excerpt[:, :: 1 + excerpt.shape[1] // 2**20] / scale).astype(float)
    values, vectors = np.linalg.eigh(sample @ sample.T)
    if values[-2] <= values[-1] * 10 ** (-_COPY_DB / 10):
        gains = vectors[:, -1] / vectors[np.abs(vectors[:, -1]).argmax(), -1]
        return OneSignal(stage.surveyed(signal), gains)
    excerpt = excerpt[:, : _OVERLAPPED_SECONDS * stage.sample_rate].copy()
    stage = stage.surveyed(signal)
    if isinstance(stage, TurnStage) and stage.gates and (seated := _in_turns(stage, signal, scale)):
        return seated
    return _overlapped(stage, excerpt, scale)


def _in_turns(stage: TurnStage, signal: Signal, scale: float) -> TurnStage | None:
    """Find each talker's seats from where they are alone, and try the routes on their own sound."""
    assert stage.timeline is not None
    stft, count, step = long_stft(stage.sample_rate), stage.n_outputs, stage.listener.hop
    hop, (probabilities, audible, _) = stft.hop_lengths_[0], stage.timeline
    alone = minimum_filter1d(probabilities[:, :count] > 0.9, 4 * hop // step, axis=0)
    alone &= is_speech(uniform_filter1d(audible.astype(np.float32), 25))[:, None]
    size, seats = at_rate(_TRIAL_SAMPLES, stage.sample_rate), [Seats() for _ in range(count)]
    stretches: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(count)]

    def pieces(block: Block) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
        audio, found = to_numpy(block.audio), []
        for first in range(block.first, block.stop, PIECE_FRAMES * hop):
            part = audio[:, first - block.start :][:, : PIECE_FRAMES * hop]
            flags = alone[first // step :][: part.shape[1] // step]
            if flags.any():
                spectra = spectra_of(stft, part, scale)[:, 2:][:, : -(-len(flags) * step // hop)]
                for talker, own in enumerate(flags.T):
                    start, stop = max(runs(own), key=lambda run: run[1] - run[0], default=(0, 0))
                    frames = spectra[:, own[:: hop // step]][:, 1:-1]
                    found.append(
                        (
                            talker,
                            first // hop // PIECE_FRAMES,
                            frames,
                            part[:, start * step : stop * step][:, :size].copy(),
                        )
                    )
        return found

    for found in signal.stream(pieces, 0, PIECE_FRAMES * hop):
        for talker, piece, frames, stretch in found:
            seats[talker].add(piece, frames)
            longest = sorted(
                [*stretches[talker], (piece, stretch)], key=lambda one: -one[1].shape[1]
            )
            stretches[talker] = longest[:_TRIALS]
    heard = [talker for talker in range(count) if seats[talker].covariances]
    if len(heard) < 2:
        return None
    # Someone who is never alone could be anywhere.
    anywhere = np.broadcast_to(np.eye(signal.audio.shape[0]), seats[heard[0]].covariances[0].shape)
    n_pieces = len(alone) * step // hop // PIECE_FRAMES + 1
    places = np.array(
        [[own.at(piece) if own.covariances else 0 for own in seats] for piece in range(n_pieces)]
    )
    room = Room(
        stft, [own.covariances or [anywhere] for own in seats], places, scale, tuple(range(count))
    )
    route = _best_route(stage.inner, room, heard, stretches)
    if not route:
        return stage
    timeline = _with_seats(stage, room, signal)
    return replace(stage, inner=_routes(stage.inner, room)[route], timeline=timeline)


def _routes(inner: Stage, room: Room) -> list[Stage]:
    """Return one mask for all channels, the filter on that, and two routes from places alone."""
    by_place = inner.around_core(lambda _: Demixing(room))
    return [inner, WienerStage(inner, room), Demixing(room, 6), WienerStage(by_place, room)]


def _best_route(
    inner: Stage,
    room: Room,
    talkers: Sequence[int],
    stretches: Sequence[Sequence[tuple[int, np.ndarray]]],
) -> int:
    """Mix stretches in which talkers were alone, and return the route that parts them best."""

    def errors(trial: int) -> np.ndarray:
        pair = sorted(talkers[(trial + offset) % len(talkers)] for offset in (0, 1))
        pieces, sounds = zip(*(stretches[one][trial % len(stretches[one])] for one in pair))
        size = min(sound.shape[1] for sound in sounds)
        truth, seats = np.array([sound[:, :size] for sound in sounds]), room.seats[:1].copy()
        seats[0, pair] = room.seats[pieces, pair]
        routes = _routes(inner, replace(room, seats=seats))
        if not size:
            return np.zeros(len(routes))
        found = [
            separate_signal(route.restricted(pair), Signal(truth.sum(axis=0))) for route in routes
        ]
        # A track is mostly heard at its talker's best microphone.
        weights = np.square(truth / room.scale).sum(axis=2)
        squares = (np.square((np.array(found) - truth) / room.scale).sum(axis=3) * weights).sum(
            axis=2
        )
        return 10 * np.log10(squares + 1e-20).mean(axis=1)

    means = np.mean(parallel_map(errors, range(max(_TRIALS, len(talkers)))), axis=0)
    return int(np.argmin(means + _LEAST_GAIN_DB * (np.arange(len(means)) > 0)))


def _with_seats(stage: TurnStage, room: Room, signal: Signal) -> Timeline:
    """Return the timeline again, with the evidence of where each frame's sound comes from."""
    assert stage.timeline is not None
    demixing, step, count = Demixing(room, 0), stage.listener.hop, stage.n_outputs
    voices, audible, _ = stage.timeline

    def energies(block: Block) -> np.ndarray:
        sources = to_numpy(demixing.separate(block)) / np.float32(room.scale)
        squares = np.square(sources[..., 1:] - 0.5 * sources[..., :-1]).sum(axis=1)
        return np.add.reduceat(
            np.pad(squares, ((0, 0), (1, 0))), np.arange(0, sources.shape[2], step), axis=1
        ).T

    found = np.concatenate(
        [*signal.stream(energies, demixing.reach, demixing.grid), np.zeros((2, count))]
    )
    found, probabilities = uniform_filter1d(found[: len(voices)], 3, axis=0).clip(0), voices
    for _ in range(2):
        evidence = seat_evidence(found, probabilities * audible[:, None]) + np.log(voices + 0.02)
        probabilities = class_probabilities(evidence, audible, count, stage.listener.settings)
    pairs = maximum_filter1d(probabilities[:, count:], _OVERLAP_FRAMES, axis=0)
    pairs /= np.maximum(pairs.sum(axis=1, keepdims=True), 1)
    lone = probabilities[:, :count]
    lone = (
        lone
        * (1 - pairs.sum(axis=1, keepdims=True)).clip(0)
        / (lone.sum(axis=1, keepdims=True) + 1e-12)
    )
    return Timeline(np.hstack([lone, pairs]), audible)


def _overlapped(stage: Stage, audio: np.ndarray, scale: float) -> Stage:
    """Find the places from the bins that each source dominates, where nobody is alone for long."""
    stft, count = long_stft(stage.sample_rate), stage.n_outputs
    if (
        not stage.conserves
        or stage.has_free_source
        or audio.shape[1] < _FEWEST_FRAMES * stft.hop_lengths_[0]
    ):
        return stage
    spectra, estimates = spectra_of(stft, audio, scale), separate_signal(stage, Signal(audio))
    guesses = np.array([powers(spectra_of(stft, own, scale)).mean(axis=0) for own in estimates])
    # Bins count by their power, but the loudest few must not decide.
    current, weights = guesses, (powers(spectra).mean(axis=0) + 1e-20) ** -0.25
    for turn in range(_ROUNDS + 1):
        dominant = current > _DOMINANT * current.sum(axis=0)
        found = parallel_map(
            lambda own: covariance(spectra, (own + np.float32(1e-4)) * weights), dominant
        )

        def power(source: int, found: list[np.ndarray] = found) -> np.ndarray:
            rest = normalised(np.delete(found, source, axis=0)).sum(axis=0)
            pair = against_the_rest(guesses, source)
            return powers(Basis.of(found[source], rest).filter(spectra, pair, 1)).mean(axis=0)

        if not turn and min(resemblance(found[0], other) for other in found[1:]) > _SAME_PLACE:
            return stage
        current = np.array(parallel_map(power, range(count))) if turn < _ROUNDS else current
    room = Room(
        stft, [[own] for own in found], np.zeros((1, count), int), scale, tuple(range(count))
    )
    return WienerStage(stage, room, 4)


def best_channels(stage: Stage, signal: Signal) -> list[int]:
    """Return, for each source of a surveyed stage, the channel in which it stands out most."""
    timeline, count = timeline_of(stage), stage.n_outputs

    def energies(block: Block) -> np.ndarray:
        if timeline is None:  # a few blocks will do, as separating them all would double the time
            sampled = block.index < 8 or block.index % 16 == 0
            return (
                np.square(to_numpy(stage.separate(block)), dtype=float).sum(axis=2)
                if sampled
                else np.zeros(1)
            )
        frames = np.arange(block.first, block.stop) // at_rate(256, stage.sample_rate)
        squares = np.square(to_numpy(block.audio[:, block.own]), dtype=float)
        return (squares @ timeline.probabilities[frames, :count]).T

    found = sum(
        signal.stream(energies, stage.reach, stage.grid), np.zeros((count, signal.audio.shape[0]))
    )
    # A channel far under the source's loudest is dead or distant, whatever else it holds.
    alive = found >= 0.01 * found.max(axis=1, keepdims=True)
    return np.argmax(alive * found / (found.sum(axis=0) + 1e-300), axis=1).tolist()
