"""How kernels are compiled, and the array types that they take."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]

# Kernels allocate nothing, so reference counting is off: it would cost more than most of them.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_REORDER = {"contract", "reassoc", "nsz", "arcp"}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, or that is too large to inline."""
    return _cached(function)


def vector_kernel[F: Callable[..., Any]](function: F) -> F:
    """The same, for loops whose float arithmetic may be reordered."""
    return _cached(function, fastmath=_REORDER)


def step[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It is inlined, and quicker to compile."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(**options)(function))


def _cached[F: Callable[..., Any]](function: F, **options: Any) -> F:
    compiled: Any = numba.njit(cache=True, **options, **_OPTIONS)(function)
    # numba watches only the function's own file, and would keep old callees after an upgrade.
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined,unused-ignore]
        compiled._cache._cache_file._source_stamp = _digest(Path(inspect.getfile(function)).parent)
    return cast(F, compiled)


@functools.cache
def _digest(package: Path) -> str:
    """Of every file from which a package's kernels may take a function or a constant."""
    maths = Path(__file__).parent
    files = {*package.glob("*.py"), *package.parent.glob("limits.py"), *maths.glob("*.py")}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
