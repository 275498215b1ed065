"""Add a sandbox that extends the built-in jail. A wholly new one implements `Jail` and `Process`.

Copy this file to ./plugins, and try it:

    $ mkdir manuals && echo "Run the tests first." > manuals/style.txt
    $ echo '[{"tool_calls": [{"name": "$shell", "arguments": "cat /manuals/*"}]}, "OK"]' > look.json
    $ matrix run sandbox=with_manuals backend=sim model=script backend.script=look.json \\
        client=loop task=fix_bug
    $ matrix sql "SELECT result FROM tool_calls"
    Run the tests first.
"""

from pathlib import Path

from matrix.plugins.sandboxes.bubblewrap import Bubblewrap

from matrix import Jail, Limits, Sandbox, hookimpl


class WithManuals(Bubblewrap):
    """The usual jail, with a folder of yours at /manuals, read-only."""

    name = "with_manuals"

    folder: str = "manuals"

    def jail(self, scratch: Path, workspace: str, limits: Limits, *, network: bool = False) -> Jail:
        jail = super().jail(scratch, workspace, limits, network=network)
        jail.mount(Path(self.folder).resolve(), "/manuals")
        return jail


@hookimpl
def register_sandboxes() -> list[type[Sandbox]]:
    return [WithManuals]
