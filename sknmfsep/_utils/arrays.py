"""One code path for NumPy, CuPy and PyTorch, through the array API."""

import weakref
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np

Array: TypeAlias = Any

# Far enough above float32's denormals, which are slow, that a product of two stays normal.
TINY = 1e-15


def namespace(array: Array) -> Any:
    """Return the array API namespace that operates on `array`."""
    return np if isinstance(array, np.ndarray) else compat.array_namespace(array)


def is_array(value: object) -> bool:
    """Tell arrays of any supported library from lists and other containers."""
    return compat.is_array_api_obj(value)


def fft_namespace(array: Array) -> Any:
    """Return the FFT functions for `array`; SciPy's are faster than NumPy's in float32."""
    if isinstance(array, np.ndarray):
        import scipy.fft

        return scipy.fft
    return namespace(array).fft


def on_cpu(array: Array) -> bool:
    """Tell whether `array` lies in main memory."""
    return isinstance(array, np.ndarray) or "cpu" in str(compat.device(array)).lower()


def to_numpy(array: Array) -> np.ndarray:
    """Return `array` in main memory, without a copy where it is there already."""
    if isinstance(array, np.ndarray | np.generic) or not is_array(array):
        return np.asarray(array)
    if compat.is_torch_array(array):
        return array.detach().cpu().numpy()
    return array.get() if compat.is_cupy_array(array) else np.from_dlpack(array)


def move(array: Array, like: Array, dtype: Any = None) -> Array:
    """Return `array` in the library and on the device of `like`."""
    xp = namespace(like)
    if xp is np:
        return np.asarray(to_numpy(array), dtype=dtype)
    if namespace(array) is not xp:
        # PyTorch can share neither read-only nor reversed memory.
        array = np.require(to_numpy(array), requirements=["C", "W"])
    return xp.asarray(array, dtype=dtype, device=compat.device(like))


def cast(array: Array, like: Array) -> Array:
    """Return `array` with the library, device and dtype of `like`."""
    if isinstance(array, np.ndarray) and like.dtype == namespace(like).float32:
        array = array.astype(np.float32, copy=False)  # before it meets a device with no float64
    return move(array, like, like.dtype)


_copies: dict[tuple[int, str], Array] = {}


def resident(constant: Array, like: Array) -> Array:
    """Cast an array that never changes; a device keeps its copy for as long as the array lives."""
    if namespace(like) is np or not isinstance(constant, np.ndarray):
        return cast(constant, like)
    key = id(constant), f"{like.dtype} {compat.device(like)}"
    if key not in _copies:
        # A copy that shared the array's memory would keep it alive.
        _copies[key] = cast(constant.copy(), like)
        weakref.finalize(constant, _copies.pop, key, None)
    return _copies[key]


def has_float64(array: Array) -> bool:
    """Tell whether the device of `array` can work in double precision; Apple's cannot."""
    if isinstance(array, np.ndarray):
        return True
    return "float64" in namespace(array).__array_namespace_info__().dtypes(
        device=compat.device(array)
    )


def full(shape: tuple[int, ...], value: float, like: Array) -> Array:
    """Return a constant array with the library, device and dtype of `like`."""
    if isinstance(like, np.ndarray):
        return np.full(shape, value, like.dtype)
    return namespace(like).full(shape, value, dtype=like.dtype, device=compat.device(like))


def copy(array: Array) -> Array:
    """Return a copy that owns its memory."""
    return namespace(array).asarray(array, copy=True)


def join(parts: Sequence[Array], axis: int = 0) -> Array:
    """Concatenate arrays, with no copy of a single one."""
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(list(parts), axis=axis)


def take(array: Array, indices: np.ndarray, axis: int = 0) -> Array:
    """Gather along an axis, by indices held in main memory."""
    return namespace(array).take(array, move(indices, array), axis=axis)


def row_sums(array: Array) -> Array:
    """Sum the last axis and keep it; a matrix product beats NumPy's reduction threefold."""
    return array @ full((array.shape[-1], 1), 1.0, array)


def column_sums(rows: Array) -> Array:
    """Sum the first of two axes, likewise."""
    return full((rows.shape[0],), 1.0, rows) @ rows


def divide_over(numerator: Array, spent: Array) -> Array:
    """Divide by an array that is no longer needed, in its memory where the library allows."""
    return np.divide(numerator, spent, out=spent) if namespace(spent) is np else numerator / spent


def power(array: Array, exponent: float) -> Array:
    """Raise to a power, avoiding the slow general routine for small multiples of a half."""
    if exponent == 1:
        return array
    if exponent == 2:
        return array * array
    if exponent in (0.5, 1.5):
        root = namespace(array).sqrt(array)
        return root if exponent == 0.5 else root * array
    if exponent in (-0.5, -1):
        return 1 / power(array, -exponent)
    return array**exponent


def extend(array: Array, before: int, after: int, axis: int = 0) -> Array:
    """Lengthen an axis by repeating its first and last entries."""
    xp = namespace(array)
    axis %= array.ndim
    lead = (slice(None),) * axis

    def repeated(edge: slice, count: int) -> Array:
        shape = (*array.shape[:axis], count, *array.shape[axis + 1 :])
        return xp.broadcast_to(array[(*lead, edge, ...)], shape)

    if not before and not after:
        return array
    last = array.shape[axis] - 1
    parts = [repeated(slice(0, 1), before), array, repeated(slice(last, last + 1), after)]
    return xp.concat(parts, axis=axis)


def window(array: Array, start: int, stop: int, axis: int = 0) -> Array:
    """Return entries `start` to `stop` of an axis, repeating its ends where they lie outside."""
    axis %= array.ndim
    size = array.shape[axis]
    first = min(max(start, 0), size - 1)
    last = max(min(stop, size), first + 1)
    before = min(max(first - start, 0), stop - start - 1)
    inside = array[(*(slice(None),) * axis, slice(first, last), ...)]
    return extend(inside, before, stop - start - before - (last - first), axis)


def spans(size: int, step: int) -> list[slice]:
    """Cut `range(size)` into consecutive slices of at most `step`."""
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def runs(sizes: Sequence[int]) -> list[slice]:
    """Return where parts of these sizes lie when they are joined."""
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def by_device(array: Array, cpu: int, factor: int = 64) -> int:
    """Return a block size: `cpu` to stay in cache, or a multiple of it to fill a GPU."""
    return cpu if on_cpu(array) else cpu * factor


def converter(device: str) -> Callable[[np.ndarray], Array]:
    """Return the function that moves NumPy arrays to a device named as in PyTorch."""
    if device == "cpu":
        return np.asarray
    import torch

    try:
        like = torch.zeros(1, device=device)
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"PyTorch cannot use the device {device!r}: {reason}") from error
    return lambda array: move(array, like)
