"""Run pi as a client."""

import json

from msgspec import structs

from matrix import (
    Configurable,
    Installed,
    Launch,
    Place,
    Places,
    Purpose,
    Request,
    Scene,
    Shell,
    npm_package,
)

from .common import API_KEY, first_message, reserve_tokens, timeout_s

SETTINGS = ".pi/agent/settings.json"
LEAN_FLAGS = "--no-skills --no-extensions --no-context-files --no-prompt-templates --no-themes"
OPENING_TOKENS = 1300  # its system prompt and tools
USUAL_RESERVE_TOKENS, USUAL_KEEP_TOKENS = 16_384, 20_000  # pi's defaults, whatever the window
# Later versions shorten each reply to end this far before the end of the window, down to one token.
REPLY_MARGIN_TOKENS = 4096


class Pi(Configurable):
    """pi, a small agent with four tools.

    It comes from npm's `@earendil-works/pi-coding-agent`, or `@mariozechner/pi-coding-agent` up to
    0.73, which is tested too. `lean` drops skills, extensions, instruction files, compaction and
    retries, and `client=pi_lean` is short for that.

    It compacts ahead of time and after an overflow, though 0.73 does so only once in a run. Later
    versions end each reply 4,096 tokens before the window does, so under 65,536 tokens they are
    told of 4,096 more.
    """

    name = "pi"
    shell = Shell("bash")
    errors = {
        "unknown_tool": r"\ATool \S+ not found",
        "bad_arguments": r"\A(Validation failed|Invalid arguments) for tool",
        "exit_code": r"Command exited with code \d+\s*\Z",
        "missing_file": r"\A(ENOENT|Could not edit file: .*ENOENT|File not found)",
        "refused": r"\A(EACCES|EROFS|EPERM|Could not edit file: .*(EACCES|EROFS|EPERM))",
        "other": r"\A(E[A-Z]{4,}: |Could not (find|edit)|Found \d+ occurrences|No changes made"
        r"|Offset \d+ is beyond|Edit tool input is invalid)"
        r"|Command (timed out after \d+ seconds|aborted)\s*\Z",
    }

    version: str = "1.11.0"

    def package(self) -> Installed:
        scope = "@mariozechner" if self._up_to_0_73 else "@earendil-works"
        return npm_package(f"{scope}/pi-coding-agent", self.version)

    def places(self) -> Places:
        has_mcp = not self.lean and (self.path or not self._up_to_0_73)
        return Places(
            settings=SETTINGS,
            instructions=None if self.lean else Place(".pi/agent/AGENTS.md"),
            system_prompt=Place(".pi/agent/APPEND_SYSTEM.md"),
            skills=None if self.lean else Place(".pi/agent/skills"),
            mcp=Place(".pi/agent/mcp.json") if has_mcp else None,
            # By default the model is not offered a server's tools, and must search for them.
            mcp_entry=lambda _, server: structs.asdict(server) | {"exposure": "direct"},
        )

    def window(self, context: int) -> int:
        """Add the margin of later versions to a small window, where it would use up the reserve."""
        may_keep_margin = self.path or not self._up_to_0_73
        is_small = context < 4 * USUAL_RESERVE_TOKENS
        return context + REPLY_MARGIN_TOKENS if may_keep_margin and is_small else context

    def launch(self, scene: Scene) -> Launch:
        window = self.window(scene.context)
        reserve = reserve_tokens(scene, USUAL_RESERVE_TOKENS, OPENING_TOKENS)
        model = {
            "id": scene.model(),
            "contextWindow": window,
            "maxTokens": scene.limits.output_tokens,
        }
        provider = {
            "baseUrl": f"{scene.jail.url}/v1",
            "api": "openai-completions",
            "apiKey": API_KEY,
            "models": [model],
        }
        timeout_ms = timeout_s(scene) * 1000
        retry = {"timeoutMs": timeout_ms} | ({"maxRetries": 0} if self.lean else {})
        compaction = {
            "enabled": not self.lean,
            "reserveTokens": reserve + window - scene.context,
            # It summarises only what lies before these, so too many would free nothing.
            "keepRecentTokens": min(USUAL_KEEP_TOKENS, scene.context // 4),
        }
        settings = {
            "defaultProvider": "bench",
            "defaultModel": scene.model(),
            "httpIdleTimeoutMs": timeout_ms,
            "compaction": compaction,
            "retry": {"enabled": not self.lean, "provider": retry},
        }
        return Launch(
            [
                *self.program(scene),
                "-p",
                "--no-session",
                *(LEAN_FLAGS.split() if self.lean else []),
            ],
            env={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
            stdin=scene.task.prompt,
            files={
                ".pi/agent/models.json": json.dumps({"providers": {"bench": provider}}),
                SETTINGS: json.dumps(settings),
            },
        )

    def purpose(self, request: Request) -> Purpose:
        if request.tools:
            return "turn"
        return "compaction" if "context summarization" in first_message(request) else "other"

    @property
    def _up_to_0_73(self) -> bool:
        return self.version.startswith("0.") and self.version.split(".")[1] in map(str, range(74))
