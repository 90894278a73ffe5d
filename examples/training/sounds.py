"""Voices, noises, rooms and microphones to train the refiner on, all at 16 kHz."""

from pathlib import Path

import numpy as np
import soxr
from scipy.fft import irfft, next_fast_len, rfft
from scipy.signal import oaconvolve

from sknmfsep.datasets import load_audio

RATE = 16000


def unit(audio):
    return (audio / (audio.std() + 1e-9)).astype(np.float32)


def read(path):
    """Return a file, or all the audio under a folder end to end, in half precision."""
    paths = [path] if path.is_file() else sorted(path.rglob("*"))
    clips = [load_audio(p)[0] for p in paths if p.suffix in (".flac", ".ogg", ".wav")]
    # Short recordings are often padded with digital silence.
    return np.concatenate([unit(np.trim_zeros(clip)) for clip in clips]).astype(np.float16)


def pitch(voice):
    """Return the median pitch of the louder frames in Hz, by autocorrelation."""
    frames = voice[: 180 * 1024].astype(np.float32)
    frames = frames[: len(frames) // 1024 * 1024].reshape(-1, 1024)
    frames = frames[frames.std(axis=1) > 0.8]
    lags = irfft(np.abs(rfft(frames, 2048)) ** 1.2)[:, 45:230]
    return RATE / (45 + np.median(lags.argmax(axis=1)))


def read_voices(folder):
    """Return each subfolder's audio, from the lowest voice to the highest."""
    return sorted(map(read, sorted(folder.iterdir())), key=pitch)


def stretch(audio, length, rng, speed=1.0):
    """Return a random stretch, played at another speed."""
    needed = int(length * speed) + 16
    start = rng.integers(max(len(audio) - needed, 0) + 1)
    part = np.resize(audio[start : start + needed], needed).astype(np.float32)
    # A lower quality would cut off the top quarter of the band.
    return soxr.resample(part, speed, 1, "MQ")[:length]


def smooth_curve(length, n_points, rng):
    return np.interp(
        np.linspace(0, n_points - 1, length), range(n_points), rng.normal(size=n_points)
    )


def equaliser(rng, decibels):
    """Return a short minimum-phase filter with a random smooth response."""
    gains = rng.normal(0, decibels, 8)
    gains[:2] += rng.uniform(0, 2 * decibels) * (rng.random() < 0.3)
    curve = np.interp(np.arange(257), np.geomspace(2, 256, 8), gains)
    cepstrum = irfft(curve * np.log(10) / 20)[:256] * np.r_[1, np.full(255, 2)]
    return irfft(np.exp(rfft(cepstrum, 512)))[:256].astype(np.float32)


def echo(rng, seconds):
    """Return a room's diffuse response of unit energy, which dies sooner at high frequencies."""
    time = np.arange(int(seconds * RATE) + 200) / RATE
    sparse = rng.normal(size=len(time)) * (rng.random(len(time)) < 0.03 + (time / 0.04) ** 2)
    dull = np.convolve(sparse, np.hanning(7) / 3, "same")
    tail = dull * 1e-3 ** (time / seconds) + (sparse - dull) * 1e-3 ** (time / seconds / 0.7)
    tail[: rng.integers(20, 120)] = 0
    return (tail / np.linalg.norm(tail)).astype(np.float32)


def room(rng, seconds, direct_db):
    response = echo(rng, seconds)
    response[0] += 10 ** (direct_db / 20)
    return response


def filtered(audio, response):
    return oaconvolve(audio, response)[: len(audio)]


def band_pass(low, high):
    taps = np.arange(-128, 129)
    ideal = high * np.sinc(2 * high * taps / RATE) - low * np.sinc(2 * low * taps / RATE)
    return (2 / RATE * ideal * np.kaiser(257, 9)).astype(np.float32)


def coloured(length, rng):
    size = next_fast_len(length, real=True)
    frequencies = np.fft.rfftfreq(size, 1 / RATE)
    shape = (frequencies + rng.uniform(20, 300)) ** -rng.uniform(-0.2, 1.3)
    for _ in range(rng.integers(4)):
        centre = np.exp(rng.uniform(np.log(60), np.log(6000)))
        width = centre * 10 ** rng.uniform(-2, -0.5)
        shape *= 1 + rng.uniform(1, 12) / (1 + ((frequencies - centre) / width) ** 2)
    return unit(irfft(rfft(rng.standard_normal(size, np.float32)) * shape)[:length])


def gusts(length, rng):
    n_points = 2 + int(length / RATE * 10 ** rng.uniform(-0.5, 1.2))
    return coloured(length, rng) * np.exp(
        rng.uniform(0.2, 1.2) * smooth_curve(length, n_points, rng)
    )


def harmonics(frequency, count, rng):
    """Return a tone that follows a frequency in Hz, with a random timbre."""
    count = max(1, min(count, int(7500 / frequency.max())))
    spectrum = np.zeros(1025, complex)
    spectrum[1 : count + 1] = rng.normal(size=count) / np.arange(1, count + 1) ** rng.uniform(
        0, 1.5
    )
    cycle = irfft(spectrum)
    return unit(np.interp(np.cumsum(frequency / RATE) % 1 * 2048, range(2048), cycle, period=2048))


def machine(length, rng):
    drift = 10 ** rng.uniform(-4, -1.2) * smooth_curve(length, 2 + length // RATE, rng)
    tone = harmonics(25 * 2 ** rng.uniform(0, 4.5) * np.exp(drift), rng.integers(2, 60), rng)
    return tone + 10 ** rng.uniform(-1.2, 0.5) * coloured(length, rng)


def knocks(length, rng):
    """Return impacts, as of keys, steps, doors and dishes."""
    total, rate = 10 ** rng.uniform(-2.5, -0.7) * coloured(length, rng), 10 ** rng.uniform(-0.2, 1)
    for _ in range(rng.integers(1, 4)):
        decay = np.exp(-np.arange(6000) / 10 ** rng.uniform(1.5, 3.2))
        ring = np.sin(np.outer(rng.uniform(0.03, 2.5, 5), np.arange(6000))).sum(axis=0)
        hit = (coloured(6000, rng) + ring * rng.random() * (rng.random() < 0.4)) * decay
        train, times = (
            np.zeros(length),
            rng.integers(length, size=1 + int(rate * length / RATE / 2)),
        )
        train[times] = rng.lognormal(0, 0.6, len(times))
        total += unit(filtered(train, hit))
    return total


def notes(length, rng):
    """Return steady or sliding tones, as of music, birds, squeaks and alarms."""
    total = 10 ** rng.uniform(-2, -0.7) * coloured(length, rng)
    base, span = 2 ** rng.uniform(6.5, 12), int(RATE * 10 ** rng.uniform(-1.2, 0.2))
    # A sliding tone at a voice's pitch would be too like one.
    slide = rng.uniform(0, 0.3) * (base > 700)
    for start in rng.integers(length, size=1 + int(rng.uniform(0.2, 1.5) * length / span)):
        size = min(int(span * rng.uniform(0.5, 2)), length - start)
        frequency = base * 2 ** (rng.integers(-7, 8) / 12 + slide * smooth_curve(size, 3, rng))
        ramp = np.arange(size)
        envelope = np.minimum(np.minimum(ramp, ramp[::-1]) / 150, 1) * np.exp(-2 * ramp / span)
        total[start : start + size] += envelope * harmonics(frequency, rng.integers(1, 14), rng)
    return total


class Sounds:
    """A subfolder of recordings per speaker, and a folder of noises."""

    def __init__(self, speech: Path, noise: Path):
        self.voices = read_voices(speech)
        #: Those with enough audio to give both examples and mixtures.
        self.long_voices = [voice for voice in self.voices if len(voice) > 90 * RATE]
        self.noises = [read(path) for path in sorted(noise.iterdir())]
        lengths = np.sqrt([len(noise) for noise in self.noises])
        self._chances = lengths / lengths.sum()

    def recorded(self, length, rng):
        audio = self.noises[rng.choice(len(self.noises), p=self._chances)]
        speed = np.exp(rng.normal(0, 0.3))
        return stretch(audio, length, rng, speed)[:: -1 if rng.random() < 0.1 else 1]

    def babble(self, length, rng):
        chosen = rng.choice(len(self.voices), rng.integers(6, 20))
        crowd = sum(stretch(self.voices[i], length, rng) * rng.uniform(0.5, 1) for i in chosen)
        return filtered(crowd, room(rng, rng.uniform(0.3, 1.0), rng.uniform(-10, 0)))

    def noise(self, length, rng):
        """Return one or two noises of any kind."""
        kinds = [self.recorded, self.babble, coloured, gusts, machine, knocks, notes]
        chosen = rng.choice(kinds, rng.integers(1, 3), p=[0.42, 0.1, 0.1, 0.1, 0.1, 0.11, 0.07])
        total = sum(unit(kind(length, rng)) * 10 ** rng.uniform(-0.7, 0) for kind in chosen)
        if rng.random() < 0.25:
            total = filtered(total, room(rng, rng.uniform(0.15, 0.7), rng.uniform(-5, 10)))
        return unit(filtered(total, equaliser(rng, 5)))
