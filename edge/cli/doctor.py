"""`doctor`."""

import click

from penward.edge.cli.common import EXIT_ERROR, json_option, print_json


@click.command()
@click.option("--listen", "listen_s", default=2.0, show_default=True, help="Seconds to listen to the pad.")
@json_option
def doctor(listen_s: float, as_json: bool) -> None:
    """Check the settings, pad, broker, clock and store, and give each fault's fix."""
    from penward.edge.cli.checkup import check_up

    context = click.get_current_context()
    findings = check_up(context.find_root().params["config"], listen_s)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for finding in findings:
            click.echo(f"{'ok' if finding.ok else 'FAULT':<7}{finding.check:<14}{finding.detail}")
            if finding.fix:
                click.echo(f"{'':<21}Fix: {finding.fix}")
    context.exit(0 if all(finding.ok for finding in findings) else EXIT_ERROR)
