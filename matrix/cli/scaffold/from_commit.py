"""Run `matrix new suite` and `matrix new task --from-commit`, and say what they made."""

import io
import logging
from argparse import Namespace
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from matrix import registry
from matrix.cli.scaffold.task import BATTERY, check_free, check_name, warn_if_built_in
from matrix.plan import keys
from matrix.plan.arms import settings_for
from matrix.runner.models import load_model
from matrix.suite import history
from matrix.suite.drafting import Drafter
from matrix.suite.history import Outcome, Suite
from matrix.suite.maker import Maker, is_unfinished
from matrix.suite.repository import SHALLOW_ADVICE, Repository
from matrix.types.chat import Refusal
from matrix.types.settings import Role
from matrix.types.task import REVIEW_FILE
from matrix.util import paths
from matrix.util.errors import BadInput
from matrix.util.tables import print_table
from matrix.util.text import plural, printable, shorten

log = logging.getLogger(__name__)

JUDGE_KEYS = ("roles", "backend", "model", "context", "decoding")
SUBJECT_WIDTH = 44
MAX_COMMITS_NAMED = 8  # for each reason why commits were not tried


async def write_task(args: Namespace) -> str:
    """Write the task of one commit, or go on with an unfinished one. Return the message."""
    check_name(args.name)
    commit, folder = _repository(args).commit(args.from_commit), BATTERY / args.name
    if not is_unfinished(folder, commit):
        check_free(args.name)
    async with _maker(args) as maker:
        made = await maker.make_named(commit, folder)
    warn_if_built_in(args.name)
    tests = made.tests
    if tests.failing:
        log.warning("left out %d of the tests: they fail or are skipped after it", tests.failing)
    if tests.flaky:
        log.warning("left out %d of the tests: they are flaky", tests.flaky)
    lines = [
        f"Wrote {folder}. Hidden tests: {len(tests.fixed)} must start to pass, "
        f"{len(tests.kept)} must go on passing.",
        f"Read {folder / 'prompt.md'}, which is "
        f"{'model-written' if made.author else 'made from the message'}: it must state all that "
        "those tests check, and not how to do it.",
    ]
    if made.doubts:
        lines.append(
            f"It {' and '.join(made.doubts)}. Mend it, then delete {folder / REVIEW_FILE}."
        )
    if made.cheats:
        lines.append(
            f"Its tests do not stop the cheat {made.cheats[0]}, so it is marked for review in "
            f"{folder / REVIEW_FILE}."
        )
    return printable("\n".join([*lines, f"Next: matrix check {args.name}"]))


async def write_suite(args: Namespace) -> str:
    """Write a suite, or go on with it. Return the table and the message."""
    check_name(name := args.name)
    is_task = any((battery / name).exists() for battery in paths.searched("battery"))
    if not history.is_ours(name) and (
        is_task or name in keys.file_names("task") or name in registry.tasks
    ):
        raise BadInput(f"task={name} already names a task, a suite or a set; choose another name")
    repository = _repository(args)
    commits = repository.commits(args.commits)
    if repository.is_shallow:
        log.warning("%s", SHALLOW_ADVICE)
    async with _maker(args) as maker:
        log.info("going through %s, newest first", plural(len(commits), "commit"))
        suite = Suite(name, BATTERY, maker, args.limit)
        try:
            await suite.make(commits)
        except BaseException:
            log.warning(
                "stopped after %s; the same command goes on", plural(suite.task_count, "task")
            )
            raise
    report = _describe_commits(suite, verbose=args.verbose)
    if not suite.task_count:
        raise BadInput(f"no commit in {args.commits!r} makes a task.\n\n{report}")
    return f"{report}\n\n{_describe_suite(suite)}"


def _repository(args: Namespace) -> Repository:
    return Repository((args.repo or Path()).expanduser())


@asynccontextmanager
async def _maker(args: Namespace) -> AsyncIterator[Maker]:
    """Yield a maker with the command's options. Its model, if any, stays loaded meanwhile."""
    sandbox = registry.sandboxes.build({"name": args.sandbox})
    sandbox.check()
    image = args.image
    if image and image.endswith("Dockerfile"):  # in task.yaml it would be relative to the task
        image = str(Path(image).expanduser().resolve())
    maker = Maker(sandbox, args.test_command, image)
    async with AsyncExitStack() as stack:
        if args.overrides:
            judge = await _judge(args.overrides)
            try:
                model = await stack.enter_async_context(load_model(judge, "matrix new"))
            except Refusal as refusal:
                raise BadInput(f"roles.judge: {refusal.message}") from None
            maker.drafter = Drafter(model, judge)
        yield maker


async def _judge(overrides: list[str]) -> Role:
    """Return the model that the overrides name as `roles.judge`."""
    for key, has_value, _ in (override.lstrip("+").partition("=") for override in overrides):
        if not has_value or key.partition(".")[0] not in JUDGE_KEYS:
            raise BadInput(f"{key} has no effect here: only roles.judge and its server can be set")
    first, *others = await settings_for(["model=any", *overrides])
    if others or "judge" not in first.roles:
        raise BadInput("name one model to write the prompts, with roles.judge=MODEL")
    return first.roles["judge"]


def _describe_commits(suite: Suite, *, verbose: bool) -> str:
    """Say what became of each commit. Those that were not tried share a row for each reason."""
    tried: list[Outcome] = []
    not_tried = defaultdict(list)
    for outcome in suite.outcomes.values():
        if outcome.result == "not tried":
            not_tried[outcome.reason].append(outcome.commit[:7])
        else:
            tried.append(outcome)
    text = io.StringIO()
    if tried:
        rows = [
            (each.commit[:7], shorten(each.subject, SUBJECT_WIDTH), each.result, each.reason)
            for each in tried
        ]
        print_table(("commit", "subject", "result", "why"), rows, text)
        print(file=text)
    for reason, commits in not_tried.items():
        shown = commits if verbose else commits[:MAX_COMMITS_NAMED]
        more = f" and {len(commits) - len(shown)} more" if shown != commits else ""
        print(f"Not tried, as it {reason}: {' '.join(shown)}{more}", file=text)
    failures = [outcome for outcome in tried if outcome.details]
    needs_log = suite.gave_up or not suite.task_count
    for outcome in failures if verbose else failures[-1:] * needs_log:
        print(f"\n{outcome.commit[:7]} {outcome.reason}:\n{outcome.details}", file=text)
    if failures and not verbose:
        print("With --verbose, the same command shows the logs of those left out.", file=text)
    if suite.gave_up:
        print(
            f"\nStopped, since the tests of {history.MAX_FAILURES_IN_A_ROW} commits in a row "
            "could not be run.",
            file=text,
        )
    return text.getvalue().strip()


def _describe_suite(suite: Suite) -> str:
    outcomes = suite.outcomes.values()
    marked = [suite.folder(outcome.commit) for outcome in outcomes if outcome.result == "review"]
    ready = suite.task_count - len(marked)
    lines = [f"{plural(suite.task_count, 'checked task')}, {ready} in the suite {suite.file}."]
    if marked:
        lines.append(
            f"{len(marked)} marked for review. To accept one, mend its prompt.md and delete its "
            f"{REVIEW_FILE}, such as {marked[0] / REVIEW_FILE}."
        )
    if ready:
        lines.append(f"Next: matrix run task={suite.name} model=MODEL")
    return "\n".join(lines)
