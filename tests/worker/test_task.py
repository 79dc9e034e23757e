"""A partition's work between its fetches and its transactions."""

from banditstream.events import DEFAULT_USER
from tests.support.driver import Driver
from tests.support.events import MINUTE, T0, catalogue


def test_the_default_list_is_renewed_each_minute_even_after_the_clock_was_set_back():
    driver, wall = Driver(catalogue()), T0 + 600 * MINUTE

    def renews(at: int) -> bool:
        writes = driver.commit([], at)
        return bool(writes) and DEFAULT_USER in writes.lists

    for start in wall, wall - 300 * MINUTE:
        assert [renews(start + later) for later in (0, 1, MINUTE)] == [True, False, True]
