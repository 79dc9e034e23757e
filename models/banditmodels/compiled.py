"""How kernels are compiled, and the array types that they take."""

import functools
import hashlib
import inspect
import logging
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
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined,unused-ignore]
        return function
    compiled: Any = numba.njit(**options, **_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # As for a service account, which owns neither the code nor a home.
        _warn_of_no_cache()
    else:
        # numba watches only the function's own file, and would keep old callees after an upgrade.
        compiled._cache._cache_file._source_stamp = _digest(Path(inspect.getfile(function)).parent)
    return cast(F, compiled)


@functools.cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "kernels are compiled at every start, since there is nowhere to keep them: "
        "set NUMBA_CACHE_DIR to a directory that this user can write"
    )


@functools.cache
def _digest(package: Path) -> str:
    """Of every file from which a package's kernels may take a function or a constant."""
    maths = Path(__file__).parent
    files = {*package.glob("*.py"), *package.parent.glob("limits.py"), *maths.glob("*.py")}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
