"""A fitted model in words."""

from typing import Any

from .._estimators.composition import sole_separator
from .._estimators.wrapper import innermost
from .._io.streaming import StreamingSeparator
from .._stages.base import Stage, Wrapper


def _stages(stage: Stage) -> list[str]:
    if not isinstance(stage, Wrapper):
        return ["NMF"]
    used = {"refined": ["refiner"], "turns": ["turns"] * getattr(stage, "gates", 0)}
    return _stages(stage.inner) + used[stage.kind]


def describe(model: Any) -> dict[str, str]:
    """Return the facts that someone who is handed a model needs."""
    separator = sole_separator(model, "describe")
    core = innermost(separator)
    atoms = [*core.model_.sizes, "free"]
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
        "Separator": " ".join(repr(core).split()),
        "Stages": ", ".join(_stages(separator.model_)),
        "Streams": streaming,
    }
