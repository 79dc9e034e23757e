"""Faust's table manager. It has no tables here, but it starts the fetching after a rebalance."""

import logging

from faust.tables.manager import TableManager


class NoTables(TableManager):
    logger = logging.getLogger("faust")

    async def on_start(self) -> None:
        """Faust's own first gives tables a second to be declared."""
        await self._update_channels()
        await self.recovery.start()
