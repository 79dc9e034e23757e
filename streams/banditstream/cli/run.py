from banditstream.cli.options import with_settings
from banditstream.settings import Settings


@with_settings
def run(settings: Settings) -> None:
    """Run one worker. Start more to scale."""
    from banditstream.worker.logs import set_up_logging

    set_up_logging(settings)  # An import may warn.
    from banditstream.service import run_worker

    run_worker(settings)
