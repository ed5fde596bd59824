"""`office` and its commands."""

import click

from penward.edge.cli.common import current_settings


@click.group()
def office() -> None:
    """Head office: gather and search what every terminal signs."""


@office.command()
def run() -> None:
    """Run an office process. Start several on one database to share the load."""
    import asyncio
    import logging

    from penward.edge.office import daemon

    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("penward").setLevel(logging.INFO)
    asyncio.run(daemon.run(current_settings()))
