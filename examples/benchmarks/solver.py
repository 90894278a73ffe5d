"""Time SparseNMF to the divergence that scikit-learn and torchnmf reach in 200 passes."""

import numpy as np
from common import compare, joined, magnitudes, matmul_rate, parser_for, recordings, timed
from sklearn.decomposition import NMF

from sknmfsep import SparseNMF

# scikit-learn zeroes what falls under 1e-7, which ruins its Itakura-Saito fit of digital silence.
FLOOR = 1e-5


def divergence(X, model, beta):
    model = np.maximum(model, 1e-12)
    if beta == 2:
        return np.square(X - model).sum(dtype=float) / 2
    ratio = X / model
    terms = X * np.log(ratio) - X + model if beta == 1 else ratio - np.log(ratio) - 1
    return terms.sum(dtype=float)


def scikit_learn(X, rank, beta, solver):
    nmf = NMF(rank, solver=solver, beta_loss=beta, init="random", tol=0, random_state=0)
    return nmf.fit_transform(X), nmf.components_


def torchnmf(X, rank, beta):
    import torch
    from torchnmf.nmf import NMF as TorchNMF

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    nmf = TorchNMF(X.shape, rank=rank)
    nmf.fit(torch.from_numpy(X), beta=beta, tol=-1, max_iter=200)
    torch.set_flush_denormal(False)
    return nmf.H.detach().numpy(), nmf.W.detach().numpy().T


def race(X, rank, beta, name, peer, seeds=(0,)):
    """Time the peer, then ever longer fits of ours, `transform` included, until one matches it."""
    theirs, (activations, atoms) = timed(peer)
    goal = divergence(X, activations @ atoms, beta)
    for seed in seeds:
        for passes in (2, 4, 6, 8, 10, 12, 14, 16, 20, 24, 36, 54, 80):
            nmf = SparseNMF(rank, divergence=beta, max_iter=passes, tol=0, random_state=seed)
            ours, found = timed(lambda: nmf.fit_transform(X))  # noqa: B023
            if (reached := divergence(X, found @ nmf.components_, beta) / goal) <= 1:
                break
        job = f"beta {beta}, rank {rank}, seed {seed}, {passes} passes to {reached:.3f} of it"
        compare(job, ours, theirs, name)


def efficiency(X, rank):
    """Print a KL pass's four products as a share of the matrix-multiply rate."""
    short, long = (
        timed(lambda n=n: SparseNMF(rank, max_iter=n, tol=0, random_state=0).fit(X), 3)[0]
        for n in (4, 24)
    )
    rate, peak = 8 * X.size * rank / ((long - short) / 20), matmul_rate()
    print(f"KL pass, rank {rank}: {rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s, {rate / peak:.0%}")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--rank", type=int, default=50)
    parser.add_argument("--betas", type=int, nargs="*", default=[1, 0, 2])
    parser.add_argument("--seeds", type=int, default=5, help="how many of ours to try, for KL")
    parser.add_argument("--minutes", type=float, default=11)
    parser.add_argument("--torchnmf", action="store_true", help="race it too, for KL")
    args = parser.parse_args()
    X, rank = (
        magnitudes(joined(recordings(args.folder)[0], 60 * args.minutes) / 0.05) + FLOOR,
        args.rank,
    )
    for size in (64, 400):
        efficiency(X, size)
    for beta in args.betas:
        for solver in ("mu", "cd")[: 1 + (beta == 2)]:
            race(
                X,
                rank,
                beta,
                f"scikit-learn {solver}",
                lambda b=beta, s=solver: scikit_learn(X, rank, b, s),
                range(args.seeds if beta == 1 else 1),
            )
    if args.torchnmf:
        race(X, rank, 1, "torchnmf", lambda: torchnmf(X, rank, 1))


if __name__ == "__main__":
    main()
