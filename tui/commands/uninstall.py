"""The `uninstall` command, which takes turnback out of Claude's folder, and can remove its data."""

import click

from turnback.engine.leaving.uninstalling import leave, plan_leaving
from turnback.storage.threads import writing
from turnback.tui.commands.frame import Console, command, yes_option

_LEFT = "since they are links or may not be turnback's"


@command("uninstall", on_error={"removed": []})
@click.option("--data", "with_data", is_flag=True, help="Also remove all that turnback stored.")
@yes_option
async def uninstall_command(console: Console, with_data: bool, yes: bool) -> None:
    """Remove the hooks and the plugin from Claude's folder."""
    if with_data:
        await console.refresh()
    planned = await writing(plan_leaving, console.catalog, with_data=with_data)
    if not planned.removed:
        return console.result(planned._asdict(), ["There is nothing to remove."])
    shown = _listed("This removes", planned.removed) + _listed("It first saves", planned.saved)
    console.confirm(shown + _listed(f"These stay, {_LEFT}", planned.left), "Remove them?", yes=yes)

    if with_data:  # sessions may have changed while the person thought it over
        await console.refresh()
    with console.busy("Removing"):
        done = await writing(leave, console.catalog, with_data=with_data)
    lines = _listed("Saved", done.saved) + _listed("Removed", done.removed)
    lines += _listed(f"Left, {_LEFT}", done.left)
    if not with_data:
        lines.append("What turnback stored stays. `turnback uninstall --data` removes that too.")
    lines.append(
        "Restart any `claude` that is open. Remove turnback itself with the tool that installed it."
    )
    return console.result(done._asdict(), lines)


def _listed(heading: str, items: list[str]) -> list[str]:
    """List items, indented under a heading. With no items there is no heading either."""
    return [f"{heading}:", *(f"  {item}" for item in items)] if items else []
