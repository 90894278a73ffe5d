"""Gradient steps for the unrolled solver: Adam for its NMF part, and Muon for the prior."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from .._utils.arrays import Array, namespace
from .._utils.threads import parallel_map
from .layer import Parameters

# Logarithms of atoms must travel much further than the prior's weights.
_NMF_RATE = 7.0
_MOMENTUM, _MEMORY = 0.9, 0.99
_DECAY = 0.1
_WARM_UP, _COOL_DOWN = 0.05, 0.7
# The quintic of Jordan and others (2024), which pushes every singular value towards one.
_QUINTIC = 3.4445, -4.775, 2.0315


class Rule(Enum):
    """How a group of parameters is stepped."""

    NMF = auto()
    MATRIX = auto()
    BIAS = auto()


def schedule(step: int, n_steps: int) -> float:
    """Return the share of the learning rate: a short rise, a plateau, and a long linear fall."""
    return min((step + 1) / (_WARM_UP * n_steps), (1 - step / n_steps) / _COOL_DOWN, 1.0)


def _squared_norm(array: Array) -> Array:
    flat = namespace(array).reshape(array, (-1,))
    return flat @ flat


def _orthogonalised(matrix: Array) -> Array:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (_squared_norm(matrix) ** 0.5 + 1e-12)
    linear, cubic, quintic = _QUINTIC
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * (gram @ gram)) @ matrix
    return matrix


class Optimiser:
    """Holds the running averages of the gradients."""

    def __init__(self, parameters: Parameters, rules: Mapping[str, Rule]) -> None:
        self._rules = rules
        self._means = {name: value * 0 for name, value in parameters.items()}
        self._squares = {name: value * 0 for name, value in parameters.items()}
        self._count = 0

    def step(self, parameters: Parameters, shards: Sequence[Parameters], rate: float) -> Parameters:
        """Return new parameters, after a step against the shards' mean gradient clipped at one."""
        self._count += 1
        first, *others = shards
        names = list(parameters)

        def gathered(name: str) -> Array:
            for shard in others:
                first[name] += shard[name]
            return _squared_norm(first[name])

        norm = sum(parallel_map(gathered, names)) ** 0.5
        scale = 1 / namespace(norm).maximum(norm, float(len(shards)))
        updated = parallel_map(
            lambda name: self._update(name, parameters[name], first[name] * scale, rate), names
        )
        return dict(zip(names, updated))

    def _update(self, name: str, value: Array, gradient: Array, rate: float) -> Array:
        rule, mean = self._rules[name], self._means[name]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        if rule is Rule.MATRIX:
            direction = _orthogonalised(gradient + _MOMENTUM * (mean - gradient))
            # This length gives the entries the size of Adam's steps.
            length = rate * 0.2 * max(value.shape) ** 0.5
            return value * (1 - _DECAY * rate) - length * direction
        square = self._squares[name]
        square += (1 - _MEMORY) * (gradient * gradient - square)
        rate *= (1 - _MEMORY**self._count) ** 0.5 / (1 - _MOMENTUM**self._count)
        deviation = namespace(square).sqrt(square + 1e-18)
        return value - rate * (_NMF_RATE if rule is Rule.NMF else 1.0) * mean / deviation
