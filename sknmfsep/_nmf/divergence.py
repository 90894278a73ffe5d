"""Beta divergences, and the two signed parts of their gradients."""

from dataclasses import dataclass
from numbers import Real

from .._utils.arrays import Array, divide_over, namespace, power, row_sums

_BETAS = {"euclidean": 2.0, "frobenius": 2.0, "kullback-leibler": 1.0, "itakura-saito": 0.0}

# Keeps high negative powers of the model within float32.
_MODEL_FLOOR = 1e-7
_LOWEST_BETA, _HIGHEST_BETA = -2, 6


@dataclass(frozen=True)
class Divergence:
    """A beta divergence: 2 is Euclidean, 1 Kullback-Leibler and 0 Itakura-Saito."""

    beta: float

    @classmethod
    def named(cls, name: str | float) -> "Divergence":
        """Return the divergence that a name or a beta stands for."""
        if isinstance(name, str) and name in _BETAS:
            return cls(_BETAS[name])
        if isinstance(name, Real) and _LOWEST_BETA <= float(name) <= _HIGHEST_BETA:
            return cls(float(name))
        raise ValueError(
            "divergence must be 'euclidean', 'kullback-leibler', 'itakura-saito' or a beta "
            f"from {_LOWEST_BETA} to {_HIGHEST_BETA}; got {name!r}."
        )

    @property
    def safe_exponent(self) -> float:
        """The exponent under which a multiplicative update is proved to descend."""
        return 1 / max(2 - self.beta, self.beta - 1, 1)

    def unit_penalty(self, n_features: int) -> float:
        """Return the L1 weight that balances the gradient of a flat frame of unit norm."""
        return float(n_features ** (1 - self.beta / 2))

    def terms(self, frames: Array, model: Array) -> tuple[Array, Array | None]:
        """Return ``frames * model**(beta-2)`` and ``model**(beta-1)``, or None where that is 1.

        The model may be overwritten, which keeps a block in cache.
        """
        if self.beta == 1:
            return divide_over(frames, model), None
        if self.beta == 2:
            return frames, model
        if self.beta == 0:
            lower = divide_over(1.0, model)
            upper = frames * lower
            upper *= lower
            return upper, lower
        model = model + _MODEL_FLOOR
        lower = power(model, self.beta - 1)
        upper = frames / model
        upper *= lower
        return upper, lower

    def slopes(
        self, model: Array, upper: Array, lower: Array | None
    ) -> tuple[Array | None, Array | None]:
        """Return the derivatives of `terms` with respect to the model; None where zero."""
        if self.beta == 2:
            return None, namespace(model).ones_like(model)
        if self.beta not in (0, 1):
            model = model + _MODEL_FLOOR
        inverse = 1 / model
        upper_slope = upper * inverse
        upper_slope *= self.beta - 2
        return upper_slope, None if lower is None else (self.beta - 1) * lower * inverse

    def per_frame(self, frames: Array, model: Array) -> Array:
        """Return the divergence of each frame from its model, as a column."""
        xp, beta = namespace(frames), self.beta
        if beta == 2:
            error = frames - model
            return row_sums(error * error) / 2
        if beta == 1:
            terms = xp.log(frames / model)
            terms *= frames
            terms -= frames
            terms += model
            return row_sums(terms)
        if beta == 0:
            ratio = frames / model
            ratio -= xp.log(ratio)
            ratio -= 1
            return row_sums(ratio)
        model = model + _MODEL_FLOOR
        crossed = power(model, beta - 1) * ((beta - 1) * model - beta * frames)
        return row_sums(power(frames, beta) + crossed) / (beta * (beta - 1))
