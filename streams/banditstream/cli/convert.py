"""`banditstream convert`."""

import sys
from typing import TYPE_CHECKING

from banditstream.cli import log_options as options
from banditstream.cli.options import with_settings
from banditstream.settings import Settings

if TYPE_CHECKING:
    from banditstream.offline.logs import LogOptions


@with_settings
@options.reads_log()
def convert(settings: Settings, how: LogOptions, file: options.LogFile) -> None:
    """Print a log of any format as events, for send or replay."""
    from banditstream.offline.logs import open_log, write_events

    log = open_log(file, settings, how)
    write_events(log.events(), sys.stdout.buffer)
    for note in log.notes():
        print(note, file=sys.stderr)
