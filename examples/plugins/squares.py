"""Add a source of tasks. A task folder is simpler, so write a `Task` only if that does not fit.

Copy this file to ./plugins, and try it:

    $ matrix run backend=sim model=solver,greeter client=direct task=squares 'task.ids=[12,13]'
    $ matrix sql "SELECT model, passes, cells FROM arms" --format csv
    solver,2,2
    greeter,0,2
"""

from matrix import Grade, JailSpec, Probe, Solution, Stage, Task, TaskSource, Trial, hookimpl


class Square(Task):
    kind, needs_tools = "prompt", False

    def __init__(self, n: int) -> None:
        self.name, self.answer = f"squares/{n}", str(n * n)
        self.prompt = f"What is {n} squared? Answer with the number alone."

    @property
    def digest(self) -> str:
        return f"square-{self.answer}-v1"  # must change with all that can change a result

    def mark(self, reply: str) -> Grade:
        return Grade(reply.strip() == self.answer)

    def solution(self) -> Solution:
        return Solution(reply=self.answer)

    async def prepare(self, stage: Stage) -> Trial:
        return SquareTrial(self, stage)

    async def probe(self, sandbox, *, thorough: bool) -> list[Probe]:
        solved = Probe("solution", True, self.mark(self.answer))
        return [Probe("untouched", False, self.mark("")), solved]

    async def regrade(self, stage, stored, kept) -> Grade:
        return self.mark((stored / "reply.txt").read_text())


class SquareTrial(Trial):
    def __init__(self, task: Square, stage: Stage) -> None:
        self.task, self.stage = task, stage
        self.jail = stage.jail(JailSpec())

    async def grade(self, reply: str, exchanges) -> Grade:
        (self.stage.evidence / "reply.txt").write_text(reply)
        return self.task.mark(reply)


class Squares(TaskSource):
    """Mental arithmetic."""

    name = "squares"

    def tasks(self) -> list[Task]:
        return [Square(int(n)) for n in self.ids or range(11, 20)]


@hookimpl
def register_tasks() -> list[type[TaskSource]]:
    return [Squares]
