"""Run a task in Harbor's format: the agent, and then the verifier, in one jail."""

from __future__ import annotations

import asyncio
import hashlib
import shlex
import time
from base64 import encodebytes
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

import msgspec
from msgspec.structs import replace

from matrix import (
    BadInput,
    Exchange,
    Finished,
    Grade,
    JailError,
    JailSpec,
    Limits,
    Probe,
    Sandbox,
    Solution,
    Stage,
    Task,
    Trial,
)
from matrix.types.record import ORACLE_LOG
from matrix.types.sandbox import LiveJail, MachineError
from matrix.util import archives, images, leaks, readable
from matrix.util.credentials import mask
from matrix.util.live_files import LiveFiles

from .reward import fetch_failure, grade_reward
from .task_toml import check_supported, read_instruction, read_task_toml, variables

COMMAND_TIMEOUT_S = 60  # for our own commands in the jail
MAKE_LOG_FOLDERS = "mkdir -p /logs/agent /logs/verifier /logs/artifacts && chmod 777 /logs /logs/*"
CLEAR_FOR_VERIFIER = "rm -rf /tests /logs/verifier/reward.txt /logs/verifier/reward.json"
UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive"}  # which Harbor sets for a solution
VERIFIER_LOG, SOLUTION_LOG = "/logs/verifier/test-stdout.txt", "/logs/agent/oracle.txt"


class Verdict(NamedTuple):
    """The result of running the verifier once."""

    grade: Grade
    log: str


class HarborTask(Task):
    """A folder with an instruction, an image, a verifier and perhaps a solution."""

    kind: ClassVar[str] = "harbor"

    def __init__(self, folder: Path, name: str, time_multiplier: float) -> None:
        """Read the task, and fetch nothing. Raises BadInput if matrix cannot run it."""
        self.folder, self.name, self.time_multiplier = folder, name, time_multiplier
        self.config = config = read_task_toml(folder)
        check_supported(config, folder)
        self.networks = {"agent": config.networks.agent, "verifier": config.networks.verifier}
        for required in ("instruction.md", "tests/test.sh"):
            if not (folder / required).is_file():
                raise BadInput(f"it has no {required}")
        self.prompt = read_instruction(folder)
        self.limits = config.limits(time_multiplier)
        category = config.metadata.get("category")
        self.family = category if isinstance(category, str) else None
        self.env = variables(config.environment.env)
        self.verifier_env = self.env | variables(config.verifier.env)
        self.solution_env = UNATTENDED | self.env | variables(config.solution.env)
        self.has_solution = (folder / "solution/solve.sh").is_file()
        self.has_dockerfile = (folder / "environment/Dockerfile").is_file()
        self._image = self._find_image()
        self._contents = self._hash_contents()
        self._live_files = LiveFiles(
            self._copied_folders(), lambda: "".join(self._hash_contents()), "".join(self._contents)
        )

    @property
    def image(self) -> images.Source:
        return self._image

    @cached_property
    def digest(self) -> str:
        """Hash all but the solution and the metadata, which change no result."""
        config = replace(self.config, metadata={}, solution=type(self.config.solution)())
        parts = config, self.prompt, self.image.digest, self._contents, float(self.time_multiplier)
        return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]

    @property
    def live_files(self) -> list[LiveFiles]:
        return [self._live_files]

    @property
    def has_visible_check(self) -> bool:
        return False

    async def prepare(self, stage: Stage) -> HarborTrial:
        trial = HarborTrial(self, stage)
        try:
            await trial.open()
        except BaseException:
            await trial.close()
            raise
        return trial

    async def probe(self, sandbox: Sandbox, *, thorough: bool) -> list[Probe]:
        with Stage.temporary(sandbox, Limits(**self.limits)) as stage:
            verdict = await self.try_out(stage, solve=False)
        # A verifier may leave no reward for work that fails, so the solution decides if it broke.
        grade = replace(verdict.grade, error=None) if self.has_solution else verdict.grade
        proof = await self.probe_solution(sandbox)
        return [Probe("untouched", None, grade, verdict.log), *([proof] if proof else [])]

    async def probe_solution(self, sandbox: Sandbox) -> Probe | None:
        if not self.has_solution:
            return None
        with Stage.temporary(sandbox, Limits(**self.limits)) as stage:
            return Probe("solution", True, *await self.try_out(stage, solve=True))

    async def probe_leak(self, sandbox: Sandbox) -> Probe | None:
        if not self.has_solution:
            return None
        solution = readable.in_folder(self.folder / "solution", "solution")
        image = readable.in_image(self.image.id)
        return Probe.of_leaks(await asyncio.to_thread(leaks.find_copies, solution, image))

    async def try_out(self, stage: Stage, *, solve: bool) -> Verdict:
        """Run the verifier in a fresh jail, on the task as it starts or as solved."""
        try:
            trial = await self.prepare(stage)
            try:
                output = await trial.solve() if solve else ""
                verdict = await trial.verify()
            finally:
                await trial.close()
        except JailError as error:
            return Verdict(Grade(False, error=str(error)), f"{error}\n")
        if not verdict.grade.passed and (reason := fetch_failure(verdict.log)):
            return Verdict(Grade(False, error=reason), output + verdict.log)
        return Verdict(verdict.grade, output + verdict.log)

    async def regrade(self, stage: Stage, stored: Path, kept: Path) -> Grade:
        raise BadInput("a Harbor task cannot be graded again: its jail and services are gone")

    def solution(self) -> Solution | None:
        """Return a script that unpacks the solution and runs it, for simulated models."""
        if not self.has_solution:
            return None
        packed = encodebytes(archives.tar(self.folder / "solution")).decode()
        env = shlex.join(f"{name}={value}" for name, value in self.solution_env.items())
        return Solution(
            # Only root may make /solution.
            script="folder=/solution; mkdir -p $folder 2>/dev/null || folder=$(mktemp -d)\n"
            f"base64 -d <<'END.' | tar -xof - -C $folder\n{packed}END.\n"
            "chmod +x $folder/solve.sh\n"
            f"env {env} bash -c $folder/solve.sh >{SOLUTION_LOG} 2>&1\n"
        )

    def _find_image(self) -> images.Source:
        environment = self.config.environment
        if environment.docker_image:
            return images.Name(environment.docker_image)
        if not self.has_dockerfile:
            raise BadInput("it has neither a docker_image nor an environment/Dockerfile")
        dockerfile = self.folder / "environment/Dockerfile"
        return images.Dockerfile(dockerfile, environment.build_timeout_sec)

    def _hash_contents(self) -> list[str]:
        return [images.content_digest(folder) for folder in self._copied_folders()]

    def _copied_folders(self) -> list[Path]:
        """List the folders that are copied into the jail."""
        names = ["tests"] if self.has_dockerfile else ["tests", "environment"]
        return [self.folder / name for name in names]


class HarborTrial(Trial):
    """One attempt at a Harbor task."""

    jail: LiveJail

    def __init__(self, task: HarborTask, stage: Stage) -> None:
        self.task, self.stage, self.config = task, stage, task.config
        start, *later = task.config.networks
        spec = JailSpec(network=start, image=task.image.id, live=True, later_networks=(*later,))
        jail = stage.jail(spec)
        assert isinstance(jail, LiveJail)
        self.jail = jail

    async def open(self) -> None:
        """Start the jail, and leave it ready for the agent."""
        self.jail.act_as(None, self.task.env)
        await self.jail.open(self.config.agent.user_name, self.config.environment.workdir)
        await self._as_root(MAKE_LOG_FOLDERS)
        if not self.task.has_dockerfile and (self.task.folder / "environment").is_dir():
            await self.jail.put(self.task.folder / "environment", self.jail.workspace.inside)
        self.jail.act_as(self.config.agent.user_name, self.task.env)
        await self._wait_until_healthy()
        self.jail.switch_network(self.config.networks.agent)

    async def solve(self) -> str:
        """Run the solution in place of an agent, and return its output."""
        await self._copy_in("solution", "solve.sh")
        self.jail.act_as(self.config.agent.user_name, self.task.solution_env)
        finished = await self._run("/solution/solve.sh", SOLUTION_LOG, self.stage.limits.wall_s)
        return f"[the solution]\n{finished.output}[the verifier]\n"

    async def verify(self) -> Verdict:
        """Copy the tests in, run them, and read the reward."""
        self.jail.switch_network(self.config.networks.verifier)
        await self._as_root(f"{CLEAR_FOR_VERIFIER} && {MAKE_LOG_FOLDERS}")
        await self._copy_in("tests", "test.sh")
        self.jail.act_as(self.config.verifier.user_name, self.task.verifier_env)
        finished = await self._run("/tests/test.sh", VERIFIER_LOG, self.stage.limits.oracle_s)
        if limit := "oracle_s" if finished.timed_out else finished.capped:
            detail = "oracle_timeout" if finished.timed_out else "oracle_killed"
            error = f"the verifier was stopped at limits.{limit}"
            return Verdict(Grade(False, detail=detail, error=error), finished.output)
        rewards = [await self._read(f"/logs/verifier/reward.{kind}") for kind in ("json", "txt")]
        return Verdict(grade_reward(*rewards), finished.output)

    async def grade(self, reply: str, exchanges: Sequence[Exchange]) -> Grade:
        """Grade the work. If the verifier breaks, find out whether the agent broke it."""
        grade, output = await self._verify_or_error()
        unfetched = None if grade.passed else fetch_failure(output)
        grade = replace(grade, error=unfetched or grade.error)
        output += f"[{grade.error}]\n" if grade.error else ""
        (self.stage.evidence / ORACLE_LOG).write_bytes(mask(output).encode(errors="replace"))
        if grade.error and not unfetched and not self.task.has_solution:
            return replace(grade, cause="unexplained_error")  # a rerun could be a second chance
        if not (grade.error and await self._solution_passes()):
            return grade
        if unfetched and not fetch_failure((await self._verify_or_error()).log):
            return grade  # the download works again in this very jail, so the network was at fault
        return replace(grade, score=grade.score or 0.0, error=None)

    async def close(self) -> None:
        await self.jail.close()

    async def _verify_or_error(self) -> Verdict:
        try:
            return await self.verify()
        except MachineError:  # the agent cannot be to blame
            raise
        except JailError as error:
            return Verdict(Grade(False, error=str(error)), "")

    async def _solution_passes(self) -> bool:
        """Tell whether the task has a solution that passes now, in a fresh jail."""
        if not self.task.has_solution:
            return False
        with self.stage.nested() as temporary:
            return (await self.task.try_out(temporary, solve=True)).grade.passed

    async def _wait_until_healthy(self) -> None:
        if not (check := self.config.environment.healthcheck):
            return
        grace_end, failures = time.monotonic() + check.start_period_sec, 0
        argv = ["bash", "-c", check.command]
        while (await self.jail.run(argv, timeout_s=check.timeout_sec)).exit_code:
            in_grace = time.monotonic() < grace_end
            if (failures := failures + (not in_grace)) >= check.retries:
                raise JailError(f"the task's health check failed {failures} times")
            await asyncio.sleep(check.start_interval_sec if in_grace else check.interval_sec)

    async def _copy_in(self, folder: str, script: str) -> None:
        self.jail.act_as("0", {})
        await self.jail.put(self.task.folder / folder, f"/{folder}")
        await self._as_root(f"chmod +x /{folder}/{script}")

    async def _run(self, script: str, output: str, timeout_s: float) -> Finished:
        """Run a script with its output in a file, which a service that it starts can keep open."""
        finished = await self.jail.run(
            ["bash", "-c", f"({script}) >{output} 2>&1"], timeout_s=timeout_s
        )
        return replace(finished, output=finished.output + (await self._read(output) or ""))

    async def _read(self, path: str) -> str | None:
        """Return the text of a plain file in the jail, or None if there is none."""
        self.jail.act_as("0", {})
        argv = ["/bin/sh", "-c", f"[ -f {path} ] && cat {path}"]
        finished = await self.jail.run(argv, timeout_s=COMMAND_TIMEOUT_S)
        return None if finished.exit_code else finished.output

    async def _as_root(self, script: str) -> None:
        self.jail.act_as("0", {})
        finished = await self.jail.run(["/bin/sh", "-c", script], timeout_s=COMMAND_TIMEOUT_S)
        if finished.exit_code:
            raise JailError(f"`{script}` failed in the image: {finished.output.strip()[-300:]}")
