"""Train the refiner on the scenes from make_scenes.py.

    python examples/training/train_refiner.py scenes/ run/ --check other_scenes/

PyTorch's autograd drives the package's own forward code, on a GPU if there is one. The script
resumes from run/checkpoint.pt, and takes up new scenes as they appear. run/refiner.npz holds the
weights as the package ships them.
"""

import argparse
import os
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soxr
import torch
from torch.nn import functional

from sknmfsep._refiner.inputs import N_BINS
from sknmfsep._refiner.network import Design, correction, initial_weights
from sknmfsep._refiner.pitch import N_PITCHES, PITCH_STEP, orders

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WINDOW, HOP = torch.hann_window(1024, device=DEVICE), 256
# An error this far under the mixture is good enough, or easy examples would take all the effort.
ERROR_FLOOR, FINE_FLOOR = 3e-3, 7e-4
MUON_PREFIXES = "local_", "band_", "gather_", "scatter_"


def convolve(values, kernel, bias, dilation):
    """The package's convolution, by PyTorch's own kernel, whose gradient is much faster."""
    spacing = {"padding": (dilation, 1), "dilation": (dilation, 1)}
    images, kernel = values.relu().permute(0, 3, 1, 2), kernel.permute(3, 2, 0, 1)
    return functional.conv2d(images, kernel, bias, **spacing).permute(0, 2, 3, 1)


def spectra(audio):
    return torch.stft(audio, 1024, HOP, window=WINDOW, return_complex=True)[:, :N_BINS, :-1].mT


def waveform(real, imaginary):
    frames = torch.fft.irfft(torch.complex(real, imaginary), 1024) * (WINDOW / 1.5)
    quarters = enumerate(frames.unflatten(2, (4, HOP)).unbind(2))
    total = sum(functional.pad(quarter, (0, 0, lag, 3 - lag)) for lag, quarter in quarters)
    return total.flatten(1)[:, 2 * HOP : -HOP]


def read_scenes(folder):
    """Return every example with its kind; the audio stays on disk."""
    counts = {path: len(np.load(path, mmap_mode="r")) for path in sorted(folder.glob("*.npy"))}
    return [(p.name.split("-")[0], p, row) for p, count in counts.items() for row in range(count)]


def varied(example, rng):
    """Return an example a little faster or slower, and on another grid of frames."""
    speed, steps = np.exp(rng.normal(0, 0.04)), np.arange(N_PITCHES)
    audio = soxr.resample(example["audio"].astype(np.float32).T.copy(), speed, 1, "MQ").T
    places = rng.integers(HOP) + np.arange(example["audio"].shape[1])
    moved = steps - np.log(speed) / PITCH_STEP
    return audio.take(places, 1, mode="wrap"), [
        np.interp(moved, steps, p) for p in example["pitches"]
    ]


def as_batch(examples, rng):
    rows = (varied(np.load(path, mmap_mode="r")[row], rng) for _, path, row in examples)
    audio, pitches = map(np.array, zip(*rows))
    audio = torch.tensor(audio)
    # Exact profiles would tell the network which scene it is in.
    pitches *= rng.lognormal(0, 0.25, pitches.shape) ** pitches[:, 1:].any(axis=2, keepdims=True)
    for signals, pair in zip(audio, pitches):
        if not rng.choice(orders(*pair)):
            signals[1:], pair[:] = signals[0] - signals[1:], pair[::-1].copy()
    return *audio.to(DEVICE).unbind(1), pitches


def losses(weights, examples, rng, dtype):
    """Return the examples' total loss, and how much the network lowers each error, in dB."""
    mixture, source, estimate, pitches = as_batch(examples, rng)
    rounded = {name: value.to(dtype) for name, value in weights.items()}
    whole, own = spectra(mixture), spectra(estimate)
    real, imaginary = correction(rounded, whole, own, pitches, Design(), convolve)
    before = (estimate - source).square().mean(1)
    after = (estimate + waveform(real, imaginary) - source).square().mean(1)
    loss = 0
    for index, (kind, *_) in enumerate(examples):
        fine = kind in ("spatial", "unknown_noise")
        loss += torch.log(after[index] + (FINE_FLOOR if fine else ERROR_FLOOR))
        if kind == "unknown_noise":
            # Listeners hear noise in faint bins that the squared error overlooks.
            found = (own[index].real + real[index]) ** 2 + (own[index].imag + imaginary[index]) ** 2
            wanted = spectra(source[index, None])[0].abs() ** 2
            difference = (found + 1e-3) ** 0.15 - (wanted + 1e-3) ** 0.15
            loss += 0.7 * torch.log(difference.square().mean() + 1e-2)
    return loss, (10 * torch.log10((before + 1e-3) / (after + 1e-3))).tolist()


def orthogonalised(matrix):
    """Push every singular value towards one, as Muon does (Jordan and others 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


@torch.no_grad()
def muon_step(weight, momentum, rate, dtype):
    momentum.lerp_(weight.grad, 0.05)
    direction = orthogonalised(weight.grad.lerp(momentum, 0.95).flatten(0, -2).to(dtype))
    weight.mul_(1 - 0.15 * rate)
    weight.add_(direction.reshape(weight.shape), alpha=-0.2 * rate * max(direction.shape) ** 0.5)


def by_kind(gains):
    return " ".join(f"{kind} {np.nanmean(values):.2f}" for kind, values in sorted(gains.items()))


@torch.no_grad()
def check(weights, examples, dtype):
    gains, rng = defaultdict(list), np.random.default_rng(0)
    for example in examples:
        gains[example[0]] += losses(weights, [example], rng, dtype)[1]
    return by_kind(gains)


def save(folder, state):
    torch.save(state, folder / "checkpoint.part")
    (folder / "checkpoint.part").replace(folder / "checkpoint.pt")
    arrays = {name: value.half().cpu().numpy() for name, value in state["average"].items()}
    with (folder / "refiner.part").open("wb") as file:
        np.savez(file, **arrays)
    (folder / "refiner.part").replace(folder / "refiner.npz")


def train(args):
    dtype = torch.float32 if args.float32 else torch.bfloat16
    start = np.load(args.start) if args.start else initial_weights(np.random.default_rng(0))
    weights = {name: torch.tensor(start[name], device=DEVICE).float() for name in start}
    inner = [name for name in weights if name.startswith(MUON_PREFIXES) and "bias" not in name]
    state = {
        "step": 0,
        "weights": weights,
        "average": {name: value.clone() for name, value in weights.items()},
        "momenta": {name: torch.zeros_like(weights[name]) for name in inner},
    }
    args.run.mkdir(parents=True, exist_ok=True)
    if (args.run / "checkpoint.pt").exists():
        state = torch.load(args.run / "checkpoint.pt", DEVICE)
    weights = {name: value.requires_grad_() for name, value in state["weights"].items()}
    outer = [value for name, value in weights.items() if name not in inner]
    adam = torch.optim.AdamW(outer, betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    adam.load_state_dict(state.get("adam", adam.state_dict()))
    examples, gains, clock = read_scenes(args.scenes), defaultdict(list), time.perf_counter()
    # On a CPU, two examples at a time stay in the cache of one core.
    size = args.batch_size if DEVICE == "cuda" else 2
    pool = ThreadPoolExecutor(os.cpu_count(), initializer=torch.set_flush_denormal, initargs=[True])

    def gradients(seed):
        rng = np.random.default_rng(seed)
        batch = [examples[index] for index in rng.integers(len(examples), size=size)]
        loss, found = losses(weights, batch, rng, dtype)
        for (kind, *_), gain in zip(batch, found):
            gains[kind].append(gain)
        parts = torch.autograd.grad(loss / size, list(weights.values()))
        # A few examples have gradients ten times the usual, which would drown the others.
        scale = (2.5 / torch.nn.utils.get_total_norm(parts)).clamp(max=1) * size / args.batch_size
        return [part * scale for part in parts]

    for step in range(state["step"] + 1, args.steps + 1):
        shards = pool.map(gradients, [(step, shard) for shard in range(args.batch_size // size)])
        for value, parts in zip(weights.values(), zip(*shards)):
            value.grad = sum(parts[1:], parts[0]).contiguous()
        rate = args.rate * min(step / 100, 1, (args.steps + 1 - step) / args.cool_down)
        if torch.nn.utils.get_total_norm([value.grad for value in weights.values()]).isfinite():
            adam.param_groups[0]["lr"] = rate / 2
            adam.step()
            update = partial(muon_step, rate=rate, dtype=dtype)
            list(pool.map(update, map(weights.get, inner), map(state["momenta"].get, inner)))
        for name, value in weights.items():
            if step % 5 == 0:
                state["average"][name].lerp_(value.detach(), max(0.01, 50 / (step + 45)))
        if step % 500 == 0 or step == args.steps:
            save(args.run, state | {"step": step, "adam": adam.state_dict()})
            print(f"{step} ({time.perf_counter() - clock:.0f} s): {by_kind(gains)}", flush=True)
            if args.check and (step % 1500 == 0 or step == args.steps):
                scores = check(state["average"], read_scenes(args.check)[::4], dtype)
                print(f"  held out: {scores}", flush=True)
            examples, gains = read_scenes(args.scenes), defaultdict(list)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path)
    parser.add_argument("run", type=Path, help="the folder for checkpoints and weights")
    parser.add_argument("--check", type=Path, help="scenes of other voices, to print scores on")
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--cool-down", type=int, default=40_000, help="steps of falling rate")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--rate", type=float, default=0.001)
    parser.add_argument("--float32", action="store_true", help="for processors without bfloat16")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train(parser.parse_args())
