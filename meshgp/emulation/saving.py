"""The saved state of a `FieldModel`. A state that is inconsistent raises `ValueError` or `TypeError`."""

from typing import Any

import numpy as np

from meshgp.emulation.basis import ModeBasis
from meshgp.emulation.block import BlockModel
from meshgp.emulation.model import FieldModel
from meshgp.emulation.parameters import ParameterSpace
from meshgp.kernels import RBF, Warped
from meshgp.posterior import Posterior, restore_posterior
from meshgp.support.checks import as_count, make_read_only
from meshgp.support.schema import TableSchema
from meshgp.support.types import Floats

_TIME_UNITS = ("W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as")


def get_model_state(model: FieldModel) -> dict[str, Any]:
    blocks = [
        {
            "varying": model.space.is_varying,
            "warp": {name: getattr(block.warp, name) for name in ("warp", "exponent", "box")},
            "groups": [group.state() for group in block.groups],
            "scales": block.scales,
            "errors": block.errors,
            "residuals": block.residuals,
            "residual_line": block.residual_line,
            "fallback_seed": block.fallback_seed,
        }
        for block in model.blocks
    ]
    return {
        "inputs": {
            "params": model.space.params,
            "names": model.space.schema.names,
            "time_units": model.space.schema.time_units,
        },
        "modes": {
            name: getattr(model.basis, name) for name in ("mean", "vectors", "scores", "measure", "shape")
        },
        "weights": blocks[0] if len(blocks) == 1 else blocks,
    }


def restore_model(state: dict[str, Any]) -> FieldModel:
    params = _read_array(state["inputs"], "params", (None, None))
    names = tuple(state["inputs"]["names"])
    if len(names) not in (0, params.shape[1]) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"names must hold one string for each of {params.shape[1]} parameters")
    time_units = tuple(state["inputs"].get("time_units", ()))
    if len(time_units) not in (0, 1, params.shape[1]) or set(time_units) - {None, *_TIME_UNITS}:
        raise ValueError(f"time_units must hold a numpy unit or None for each parameter, but is {time_units}")
    space = ParameterSpace(params, TableSchema("params", names, time_units))

    block_states = state["weights"] if isinstance(state["weights"], list) else [state["weights"]]
    blocks = tuple(_restore_block(each, params[:, space.is_varying]) for each in block_states)
    mode_count = sum(block.residuals.shape[1] for block in blocks)

    modes = state["modes"]
    shape = tuple(as_count(size, "shape") for size in modes["shape"])
    mean = np.asarray(modes["mean"], float)
    if not blocks or len(shape) not in (1, 2) or mean.shape != (np.prod(shape),) or np.isinf(mean).any():
        raise ValueError(
            f"the weights, or the mean of shape {mean.shape}, do not match fields of shape {shape}"
        )
    basis = ModeBasis(
        mean,
        _read_array(modes, "vectors", (mode_count, len(mean))),
        _read_array(modes, "scores", (len(params), mode_count)),
        _read_array(modes, "measure", mean.shape, minimum=0),
        shape,
    )
    return FieldModel(space, basis, blocks)


def _read_array(state: Any, key: str, shape: tuple[int | None, ...], minimum: float = -np.inf) -> Floats:
    """Return `state[key]` if it is finite, at least `minimum` and of `shape`, where None is any length."""
    array = np.asarray(state[key]).astype(float, casting="safe", copy=False)
    if array.ndim != len(shape) or any(
        size not in (None, n) for size, n in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"{key} has shape {array.shape}, but {shape} is expected")
    if not np.isfinite(array).all() or np.any(array < minimum):
        raise ValueError(f"{key} must be finite and at least {minimum}")
    return make_read_only(array)


def _restore_block(state: dict[str, Any], points: Floats) -> BlockModel:
    run_count, dimension = points.shape
    warp = Warped(
        RBF(),
        _read_array(state["warp"], "warp", (dimension,)),
        _read_array(state["warp"], "exponent", ()),
        _read_array(state["warp"], "box", (2, dimension)),
    )
    if not np.array_equal(warp.box, [points.min(axis=0), points.max(axis=0)]):
        raise ValueError("the box of the warp is not the range of params")
    groups = tuple(_restore_group(each, points.shape) for each in state["groups"])
    mode_count = sum(group.observations.y.shape[1] for group in groups)
    residuals = _read_array(state, "residuals", (run_count, None))
    if not 0 < mode_count <= residuals.shape[1]:
        raise ValueError(f"the groups hold {mode_count} modes, and residuals holds {residuals.shape[1]}")
    seed = state.get("fallback_seed")
    return BlockModel(
        points,
        warp,
        groups,
        _read_array(state, "scales", (mode_count,), minimum=np.finfo(float).tiny),
        _read_array(state, "errors", (run_count, mode_count)),
        residuals,
        _read_array(state, "residual_line", (2,), minimum=0),
        None if seed is None else as_count(seed, "fallback_seed", least=0),
    )


def _restore_group(state: dict[str, Any], points_shape: tuple[int, ...]) -> Posterior:
    try:
        group = restore_posterior(state)
    except AttributeError as error:
        raise TypeError(f"groups has an entry of the wrong type: {error}") from None
    _read_array({"extra_noise_sd": np.ravel(group.extra_noise_sd)}, "extra_noise_sd", (None,), minimum=0)
    if np.shape(group.observations.points) != points_shape or group.beta.ndim != 2:
        raise ValueError(f"each of groups must have points of shape {points_shape}, and columns of scores")
    return group
