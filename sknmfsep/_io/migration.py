"""Rewriting the header of a version 1 model file as that of version 2.

Version 1 dumped the first release's classes, and left some constants in its code. They stand here
as that release had them.
"""

from typing import Any

_FREE = {
    "cell_frames": 128,
    "neighbours": 2,
    "quiet_share": 0.25,
    "width_db": 1.0,
    "penalty_share": 1 / 3,
}
_CONSTANTS = {
    "knee": 3.0,
    "step_bound": 8.0,
    "step_floor": 1e-6,
    "frame_floor": 1e-5,
    "activation_floor": 1e-7,
    "state_floor": 1e-2,
}


def _plain(entry: Any) -> Any:
    """Drop the names of private classes, and name each array's file."""
    if isinstance(entry, list):
        return [_plain(item) for item in entry]
    if not isinstance(entry, dict):
        return entry
    if set(entry) == {"array"}:
        return {"array": f"{entry['array']}.npy"}
    inside = (
        entry["tuple"]
        if "tuple" in entry
        else entry.get("parameters", entry)
        if "class" in entry
        else entry
    )
    return _plain(inside) if inside is not entry else {k: _plain(v) for k, v in entry.items()}


def _supervised_stage(
    front_end: Any, codebooks: Any, beta: float, parameters: dict[str, Any]
) -> Any:
    return {
        "stage": "supervised",
        "front_end": front_end,
        "codebooks": codebooks,
        "objective": {
            "beta": beta,
            "continuity": parameters.get("continuity", 0.0),
            "accelerated": parameters.get("solver") != "mu",
        },
        "n_steps": parameters.get("transform_max_iter", 16),
        "mask_power": parameters.get("mask_power", 2.0),
        "free": _FREE | {"n_atoms": parameters.get("n_free_components", 0)},
        "descent_power": 2.0,
    }


def _supervised(old: dict[str, Any], front_end: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    history = [
        {"usual_rms": 0.0, **{key: [one[key] for one in own] for key in ("usage", "losses")}}
        for own in old["learned_"]
    ]
    model = _supervised_stage(front_end, old["stages_"], old["beta_"], parameters)
    return {"model": model, "history": history, "normalization": parameters["normalization"]}


def _discriminative(
    old: dict[str, Any], front_end: Any, parameters: dict[str, Any]
) -> dict[str, Any]:
    network, weights = old["network_"], {}
    for name, array in network["parameters"]["dict"]:
        stem, _, layer = name.rpartition("_")
        weights[f"{layer}/{stem}" if layer.isdigit() else name] = array

    def around(half: int) -> list[int]:
        return [-2 * half, 0] if network["causal"] else [-half, half]

    steps = [2 ** (layer % 3) for layer in range(sum(name.endswith("/step") for name in weights))]
    trained = {
        "stage": "unrolled",
        "front_end": front_end,
        "view": old["start_"]["view"],
        "weights": weights,
        "sizes": network["sizes"],
        "beta": network["divergence"]["beta"],
        "time_scales": [
            [
                [0, 0],
                [-n, -n],
                [-2 * n if network["causal"] else n] * 2,
                around(2 * n),
                around(16 * n),
            ]
            for n in steps
        ],
        "loudness_span": [around(64)],
        "constants": _CONSTANTS,
    }
    start = _supervised_stage(front_end, [old["start_"]], trained["beta"], {})
    kept = (
        "seed",
        "start_score",
        "best_step",
        "n_iter",
        "loss_curve",
        "validation_steps",
        "validation_scores",
    )
    return {name: old[f"{name}_"] for name in kept} | {
        "model": start if old["best_step_"] is None else trained,
        "start": start,
        "network": trained,
        "start_parameters": {
            k: parameters[k] for k in ("sparsity", "mask_power", "resolution", "random_state")
        },
        "n_held_out": 32,
        "interrupted": False,
    }


def from_version_1(entry: Any) -> Any:
    """Return the version 2 form of a header's ``model``."""
    if not isinstance(entry, dict):
        return entry
    if "pipeline" in entry:
        return {"pipeline": [[name, from_version_1(step)] for name, step in entry["pipeline"]]}
    new = {"estimator": entry["class"], "parameters": entry["parameters"]}
    if "fitted" not in entry:
        return new
    front_end = {"front_end": entry["fitted"]["front_end_"]["class"]}
    front_end["settings"] = entry["fitted"]["front_end_"]["parameters"]
    old, convert = (
        _plain(entry["fitted"]),
        _supervised if "stages_" in entry["fitted"] else _discriminative,
    )
    fitted = convert(old, front_end, {"mask_power": 1.5} | entry["parameters"])
    return new | {"fitted": fitted | {"sources": old["sources_"], "fingerprints": {"array": None}}}
