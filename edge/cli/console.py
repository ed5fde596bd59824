"""`console`."""

import click

from penward.edge.api.local.client import claim
from penward.edge.cli.common import current_settings, json_option, print_json, say
from penward.edge.protocol.errors import Denial


@click.command()
@click.option("--customer", is_flag=True, help="For a screen that faces the customer: it only shows the pad.")
@json_option
def console(customer: bool, as_json: bool) -> None:
    """Print the console's address, with its token."""
    from penward.edge.api.console.tokens import Tokens, address  # it loads aiohttp, which `--help` is spared

    settings = current_settings()
    if settings.console is None:
        raise Denial(
            "console_off", "the console is off", "add a line `[console]` to the settings and restart"
        )
    with claim(settings.state_dir) as daemon:
        tokens = Tokens.read(settings.console, settings.state_dir)
    if not daemon:
        say("The daemon is not running: the address will work once it is.")
    url = address(settings.console, tokens.customer if customer else tokens.staff)
    if as_json:
        print_json({"url": url})
    else:
        click.echo(url)
