"""Read what a client did with the scripted model, and say which part of the adapter is wrong."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from matrix.doctor import scripted_model
from matrix.doctor.finding import Finding
from matrix.doctor.scripted_cell import ScriptedRun
from matrix.measure.episode import error_of
from matrix.types.episode import ToolUse
from matrix.util.text import listing, plural

NO_NETWORK = re.compile(
    r"Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|getaddrinfo|gaierror|dns error"
    r"|failure in name resolution|Name or service not known|not resolve host|no such host"
    r"|failed to lookup address|UnknownHostException",
    re.IGNORECASE,
)
QUOTED_CHARS = 300


def diagnose(run: ScriptedRun) -> Iterator[Finding]:
    """Yield a finding for each part of the adapter that the run reached."""
    attempt, turns = run.episode.attempt, run.episode.turns
    if attempt.cause == "setup_refused":
        yield Finding("FAIL", "set-up", attempt.reason or "", "Check its files, and places().")
        return
    if attempt.talk is None:
        yield Finding("FAIL", "launch", f"the adapter raised {attempt.reason}")
        return
    findings = [_check_gateway(run)]
    findings += [_check_prompt(run), *_check_tools(run)] if turns else []
    findings += [_check_ending(run)] if turns or attempt.talk.stopped_by else []
    yield from findings
    went_wrong = any(
        finding.state == "FAIL" and finding.subject in ("gateway", "ending") for finding in findings
    )
    yield from _check_network(run, went_wrong)
    if went_wrong and run.output.strip():
        yield Finding("note", "its output", "\n".join(run.output.strip()[-800:].splitlines()[-8:]))


def _check_gateway(run: ScriptedRun) -> Finding:
    episode, talk = run.episode, run.episode.attempt.talk
    assert talk
    if episode.turns and not talk.error:
        words = f"talks to the model through matrix, in {plural(len(episode.turns), 'turn')}"
        if others := len(episode.exchanges) - len(episode.turns):
            words += f" and {plural(others, 'side request')}, such as for a title"
        return Finding("ok", "gateway", words)
    if talk.error and talk.unreadable:
        return Finding("FAIL", "gateway", talk.error, "Give it scene.model() as the model's name.")
    if episode.exchanges:
        remedy = "If it offers the model no tools, set needs_tools = False; else mend purpose()."
        return Finding("FAIL", "gateway", "none of its requests counts as a turn", remedy)
    status = "" if talk.exit_code is None else f", and exited with status {talk.exit_code}"
    remedy = "In launch(), point it at scene.jail.url, with /v1 for OpenAI's routes."
    return Finding("FAIL", "gateway", f"never called the gateway{status}", remedy)


def _check_prompt(run: ScriptedRun) -> Finding:
    requests = [turn.exchange.request for turn in run.episode.turns]
    texts = [message.text for request in requests for message in request.messages]
    if any(run.prompt in text for text in texts):
        return Finding("ok", "prompt", "reaches the model verbatim")
    return Finding(
        "FAIL",
        "prompt",
        f"prompt altered\nsent: {run.prompt!r}\nseen: {_nearest(run.prompt, texts)!r}",
        "Pass scene.task.prompt as it is: on stdin or in a file, and through no shell.",
    )


def _nearest(prompt: str, texts: list[str]) -> str:
    """Return the stretch of what the model saw that is most like the prompt."""
    matches = [
        (SequenceMatcher(None, text, prompt, autojunk=False).find_longest_match(), text)
        for text in texts or [""]
    ]
    match, text = max(matches, key=lambda pair: pair[0].size)
    return text[max(match.a - match.b - 20, 0) :][: len(prompt) + 40]


def _check_tools(run: ScriptedRun) -> Iterator[Finding]:
    client, calls = run.client, run.episode.calls
    offered = [tool.name for tool in run.episode.turns[0].exchange.request.tools]
    if not calls:
        wrong = client.shell is not None and client.needs_tools
        has = f"it offers {', '.join(offered) or 'no tools'}"
        says = f"`shell` names {client.shell.name!r}" if client.shell else "`shell` is not set"
        remedy = "Name its tool for commands: shell = Shell(TOOL, ARGUMENT)." * bool(offered)
        yield Finding("FAIL" if wrong else "note", "tools", f"not tried: {has}; {says}", remedy)
        return
    judged = (_check_result(step, call, run) for step, call in zip(run.steps, calls, strict=False))
    if problems := [problem for problem in judged if problem]:
        yield from problems
    elif len(calls) == len(run.steps):
        steps = [step.description for step in run.steps]
        yield Finding("ok", "tools", f"matrix recognises {listing(steps)}")
    if not client.errors:
        remedy = "Give patterns for its tools' error texts, such as exit_code."
        yield Finding("note", "tools", "`errors` is empty, so tool_errors will be NULL", remedy)


def _check_result(step: scripted_model.Step, call: ToolUse, run: ScriptedRun) -> Finding | None:
    def wrong(how: str, remedy: str) -> Finding:
        return Finding(
            "FAIL", "tools", f"tool results not recognised: {step.description} {how}", remedy
        )

    if call.result is None:
        remedy = "It must run the call unasked, and send the result back as that call's answer."
        return wrong("got no result in the next request", remedy)
    gave, read_as = f"gave {call.result[:QUOTED_CHARS]!r}", error_of(call, call.result, run.client)
    if step.error is None and scripted_model.OUTPUT not in call.result:
        remedy = "Check the argument's name in `shell`, and switch off its permission prompts."
        return wrong(f"{gave}, not its output", remedy)
    if read_as != step.error:
        how = f"{gave}, which reads as {read_as or 'a success'}, not {step.error or 'a success'}"
        return wrong(how, f"Mend errors[{read_as or step.error!r}]; the first match wins.")
    grade = run.episode.attempt.grade
    if step.error is None and grade and not grade.passed:
        remedy = "It is started in scene.jail.workspace.inside, and must work there."
        return Finding("FAIL", "tools", "its commands run outside the workspace", remedy)
    return None


def _check_ending(run: ScriptedRun) -> Finding:
    attempt, talk = run.episode.attempt, run.episode.attempt.talk
    assert talk
    finished = any(turn.reply.text == scripted_model.LAST_REPLY for turn in run.episode.turns)
    if talk.stopped_by == "wall_s":
        when = "after the last reply" if finished else f"after {len(run.episode.turns)} turns"
        return Finding(
            "FAIL",
            "ending",
            f"hangs {when}: still running at {attempt.limits.wall_s:g} s",
            "Use its one-shot mode, with no questions. If it is only slow, raise limits.wall_s.",
        )
    if talk.stopped_by:
        remedy = "It must exit once the model answers without a call."
        return Finding(
            "FAIL", "ending", f"does not stop: limits.{talk.stopped_by} ended it", remedy
        )
    if not finished:
        return Finding("FAIL", "ending", "it left before the model's last reply")
    if talk.reply != scripted_model.LAST_REPLY:
        return Finding("FAIL", "ending", f"the reply to be graded is {talk.reply[:QUOTED_CHARS]!r}")
    if talk.exit_code:
        return Finding(
            "note", "ending", f"exits with status {talk.exit_code} after a run that went well"
        )
    return Finding("ok", "ending", f"ends by itself, after {talk.wall_s:.1f} s")


def _check_network(run: ScriptedRun, went_wrong: bool) -> Iterator[Finding]:
    """Find a try at the network. The jail has none, so the only sign is the client's complaint."""
    complaint = next((line for line in run.output.splitlines() if NO_NETWORK.search(line)), None)
    if complaint:
        how = "needs the network" if went_wrong else "tries the network, but goes on without it"
        remedy = "Fetch what it needs in install(), and switch off its updates and telemetry."
        words = f"{how}: {complaint.strip()[:QUOTED_CHARS]}"
        yield Finding("FAIL" if went_wrong else "note", "network", words, remedy)
