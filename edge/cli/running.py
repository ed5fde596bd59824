"""`run` and `demo`."""

import click

from penward.edge.api.local.client import claim
from penward.edge.cli.common import current_settings
from penward.edge.protocol.errors import Denial


@click.command()
def run() -> None:
    """Run the daemon."""
    import asyncio
    import logging

    from penward.edge import daemon

    settings = current_settings()
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("penward").setLevel(logging.INFO)
    with claim(settings.state_dir) as other:
        if other:
            advice = "stop it, or give this one a `state_dir` of its own"
            raise Denial("already_running", f"a daemon is already running on {settings.state_dir}", advice)
        asyncio.run(daemon.run(settings))


@click.command()
@click.option("--console", is_flag=True, help="Enrol your own signature in a browser, and try to forge it.")
@click.option("--office", is_flag=True, help="Show two tills that share their writers, and a head office.")
def demo(console: bool, office: bool) -> None:
    """Show the whole system on a simulated pad and an embedded broker."""
    from penward.edge.cli.demo import chain, playground, script

    if console and office:
        raise click.UsageError("give --console or --office, not both")
    if console:
        playground.play()
    elif office:
        chain.show()
    else:
        script.show()
