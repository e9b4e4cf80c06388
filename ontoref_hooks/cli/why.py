"""`why`."""

import click

from ..commands import options, printing
from ..commands.why import story, telling
from ..workspace import Workspace


@click.command()
@options.as_json
@options.in_workspace
def why(space: Workspace, as_json: bool) -> None:
    """Tell the story of the last turn.

    What changed, what ran, and why it was or was not blocked.

    \b
    Example:
      ontoref-hook why
    """
    space.require_terms()
    if space.store.in_memory and space.state_problem:  # an empty state would read as if no turn had been
        raise space.state_problem
    made = story.gather(space.store, space.terms)
    if as_json:
        printing.document(telling.document(made))
    else:
        printing.say("\n\n".join("\n  ".join(lines) for lines in telling.paragraphs(made)))
