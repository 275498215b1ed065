"""Add a policy, which picks the cells of each round and skips those that are not needed.

Skipping by results would void a statistical test, so such a sweep gets no verdict and no ranks.

Copy this file to ./plugins, and try it:

    $ matrix run backend=sim model=solver,greeter client=loop \\
        protocol.policy=strikes protocol.policy.limit=2
    $ matrix sql "SELECT arm, cells, skipped FROM arms" --format csv
    solver,6,0
    greeter,2,4
"""

from collections import Counter

from matrix import Decision, Policy, SweepState, hookimpl


class Strikes(Policy):
    """Drops an arm once it has failed a few times."""

    name = "strikes"
    limit: int = 3

    def decide(self, state: SweepState) -> Decision:
        failed = {cell for cell, result in state.results.items() if result.status == "failed"}
        strikes = Counter(cell.arm for cell in state.cells if cell.id in failed)
        out = [cell for cell in state.pending if strikes[cell.arm] >= self.limit]
        left = [cell for cell in state.pending if strikes[cell.arm] < self.limit]
        run = [cell for cell in left if cell.unit == left[0].unit]  # one task for each arm
        return Decision(run, skip=out, reason=f"{self.limit} failures")


@hookimpl
def register_policies() -> list[type[Policy]]:
    return [Strikes]
