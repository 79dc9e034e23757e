"""Faust's table manager. It has no tables here, but it starts the fetching after a rebalance."""

from typing import Any


def keep_no_tables(app: Any) -> None:
    """Faust would make directories for them, and give them a second to be declared."""

    async def start() -> None:
        await app.tables._update_channels()
        await app.tables.recovery.start()

    app.tables.on_start = start
    app._create_directories = lambda: None
