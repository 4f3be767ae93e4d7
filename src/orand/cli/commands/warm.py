import click

import orand


@click.command()
def command() -> None:
    """Compile every kernel now, so that no question has to.

    The code is kept in ORAND_CACHE_DIR, or else in your cache directory. Run this when you build
    an image, or keep that folder between CI jobs.

    \b
    Example:
      orand warm
    """
    click.echo(f"Compiled {orand.warm()} kernels; all are ready.")
