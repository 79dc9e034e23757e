"""Where compiled kernels are kept."""

import os
import subprocess
import sys

from banditmodels.draws import mix

PROGRAM = "from banditmodels.draws import mix; print(mix(1, 2))"


def run_with_cache_in(directory) -> str:
    """What it logs. numba tries neither the code's directory nor the home."""
    only_there = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(directory),
    }
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=os.environ | only_there, capture_output=True, text=True
    )
    assert ended.stdout == f"{mix(1, 2)}\n", ended.stderr
    return ended.stderr


def test_kernels_are_kept_where_they_can_be_and_work_where_they_cannot(tmp_path):
    assert run_with_cache_in(tmp_path) == ""
    assert list(tmp_path.rglob("draws.mix-*.nbi"))
    [warning] = run_with_cache_in(f"{os.devnull}/cache").splitlines()
    assert "set NUMBA_CACHE_DIR" in warning
