"""Show what is installed and reachable, and how to mend what is not.

With model=M it loads that model, checks its chat template and window, and has it make a few tool
calls. With client=A,B it installs those clients and runs each on a scripted model.
"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from matrix.util.text import plural, printable

if TYPE_CHECKING:
    from matrix.doctor.finding import Finding
    from matrix.types.settings import Settings

SUBJECTS = {"backend", "client", "model"}  # with none of these, every usual server is tried
NO_SERVER = """\
No model server answers. Start one, or say where it is with backend=NAME backend.url=URL.
A GGUF file needs only llama-server installed, and `matrix run experiment=demo` needs no model."""


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="such as model=NAME, client=pi or backend.url=URL",
    )


def main(args: Namespace) -> int:
    import asyncio

    groups = {word.partition("=")[0].lstrip("+").partition(".")[0] for word in args.overrides}
    groups |= {"backend", "client"} if "experiment" in groups else set()
    findings = asyncio.run(_examine(args.overrides, groups))
    if failures := sum(finding.state == "FAIL" for finding in findings):
        print(f"{plural(failures, 'problem')} to mend.")
    if not (groups & SUBJECTS or any(finding.is_live_server for finding in findings)):
        print(NO_SERVER)
    elif not failures:
        print("Nothing to mend.")
    return 1 if failures else 0


async def _examine(overrides: list[str], groups: set[str]) -> list[Finding]:
    """Print a section for each group of keys that the overrides set, and return all findings."""
    from matrix.doctor import environment
    from matrix.doctor.client import examine_client
    from matrix.doctor.finding import failed
    from matrix.types.plugin import servers

    if "client" not in groups:  # the section on this machine lists the plugins' problems itself
        logging.getLogger("matrix.registry").setLevel(logging.ERROR)
    arms = await environment.arms_for(overrides)
    findings: list[Finding] = []
    if "client" not in groups:
        sandboxes = {str(arm.sandbox): arm.sandbox for arm in arms}.values()
        machine = [*environment.check_programs(), *map(environment.check_sandbox, sandboxes)]
        machine += [environment.check_images(), environment.check_network()]
        findings += _print_section("this machine", [*machine, *environment.check_plugins()])
    if not groups & {"client", "model"}:
        findings += _print_section("clients", environment.check_clients())
    if "backend" in groups:
        named = {str(server): server for arm in arms for server in servers(arm.backend)}.values()
        answers = [await environment.check_backend(server, "FAIL") for server in named]
        findings += _print_section("backends", answers)
    elif not groups & SUBJECTS:
        findings += _print_section("backends", await environment.check_usual_backends())
    if groups & {"model", "roles", "experiment"}:
        models = _print_section("models", await environment.check_models(arms))
        findings += models
        if "model" in groups and not failed(models):
            findings += await _examine_models(arms)
    if "client" in groups:
        for title, arm in {_client_title(arm): arm for arm in arms}.items():
            findings += _print_section(title, await examine_client(arm))
    return findings


async def _examine_models(arms: list[Settings]) -> list[Finding]:
    from matrix import registry
    from matrix.doctor.model import examine_model

    findings = []
    for arm in {(arm.agent.load_key, arm.parser): arm for arm in arms}.values():
        if not registry.backends[arm.backend["name"]].simulated:
            print(printable(f"model={arm.label} parser={arm.parser}"), flush=True)
            async for finding in examine_model(arm):
                print(finding, flush=True)
                findings.append(finding)
            print()
    return findings


def _client_title(arm: Settings) -> str:
    """Name the client, with the options that a sweep may vary."""
    options = (f"client.{key}={value}" for key, value in arm.client.items() if key != "name")
    return " ".join([f"client={arm.client['name']}", *options])


def _print_section(title: str, findings: Iterable[Finding]) -> list[Finding]:
    findings = list(findings)
    print(printable(title), *findings, "", sep="\n", flush=True)
    return findings
