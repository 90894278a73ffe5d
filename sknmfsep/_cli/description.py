"""A fitted model in words."""

from typing import Any

from .._estimators.composition import sole_separator
from .._io.streaming import StreamingSeparator


def describe(model: Any) -> dict[str, str]:
    """Return the facts that someone who is handed a model needs."""
    separator = sole_separator(model, "describe")
    atoms = [*separator.model_.sizes, "free"]
    try:
        streaming = (
            f"yes, with {1000 * StreamingSeparator(model).latency_seconds:.0f} ms of latency"
        )
    except ValueError as error:
        streaming = f"no. {error}"
    return {
        "Sources": ", ".join(
            f"{name} ({n} atoms)" for name, n in zip(separator.output_names_, atoms)
        ),
        "Sample rate": f"{separator.sample_rate_} Hz",
        "Front end": separator.front_end_.signature(),
        "Separator": " ".join(repr(separator).split()),
        "Streams": streaming,
    }
