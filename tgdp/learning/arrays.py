"""A model's arrays as one vector, and numpy's files of them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError
from tgdp.files import PathLike
from tgdp.limits import MAX_PARAMETERS

Weights = NDArray[np.floating[Any]]
Shapes = tuple[tuple[int, ...], ...]


def flatten(given: Any) -> tuple[Weights, Shapes]:
    """One array, or a list of arrays end to end. Single precision stays single."""
    several = isinstance(given, list | tuple) and not all(type(x) in (int, float) for x in given)
    try:
        arrays = [np.asarray(part) for part in (given if several else [given])]
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"initial must be an array or a list of arrays: {error}") from None
    if any(array.dtype.kind not in "biuf" for array in arrays):
        raise InputError("initial must be an array of numbers, or a list of them")
    if not 0 < sum(array.size for array in arrays) <= MAX_PARAMETERS:
        raise InputError(f"a model has 1 to {MAX_PARAMETERS:,} weights")
    sizes = [array.itemsize for array in arrays if array.dtype.kind == "f"]
    precision = np.float32 if max(sizes, default=8) <= 4 else np.float64
    weights: Weights = np.concatenate([array.ravel() for array in arrays], dtype=precision)
    if not np.isfinite(weights).all():
        raise InputError("initial holds NaN or infinity")
    return weights, tuple(array.shape for array in arrays)


def unflatten(weights: Weights, shapes: Sequence[Sequence[int]]) -> list[Weights]:
    parts = np.split(weights, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def read_named_arrays(path: PathLike) -> dict[str, NDArray[Any]]:
    """The arrays of a .npy or .npz file, in the order saved. No pickle is ever loaded."""
    try:
        with Path(path).expanduser().open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # zipfile and numpy raise a dozen kinds for a damaged file
        raise InputError(f"{path} is damaged, or is not a numpy .npy or .npz file") from None


def read_arrays(path: PathLike) -> list[NDArray[Any]]:
    return list(read_named_arrays(path).values())
