import json
from typing import Any

from matrix import Installed, Launch, Purpose, Request, Scene, Shell, base_python, pip_package

from .packaged import API_KEY, Packaged, instructions, last_words, patience_s

SMALLEST_WINDOW = 64_000  # it refuses to start with less
TIME_OUTS = "API_TIMEOUT API_CALL_STALE_TIMEOUT STREAM_READ_TIMEOUT STREAM_STALE_TIMEOUT"
# Hermes takes its prompt only as an argument, and Linux caps those at 128 KiB.
START = (
    "import runpy, sys; sys.argv[:] = [*sys.argv[1:], '--query=' + sys.stdin.buffer.read().decode()];"
    " runpy.run_path(sys.argv[0], run_name='__main__')"
)


class Hermes(Packaged):
    """Hermes Agent. It is told a window of at least 64,000 tokens, since it takes no smaller."""

    name = "hermes"
    shell = Shell("terminal")
    errors = {
        "unknown_tool": r"\ATool '.*' does not exist",
        "exit_code": r'\A\{"output": .*"exit_code": (?!0\b)',
    }

    version: str = "0.19.0"

    def package(self) -> Installed:
        return pip_package("hermes-agent", self.version, "hermes")

    def window(self, context: int) -> int:
        return max(context, SMALLEST_WINDOW)

    def launch(self, scene: Scene) -> Launch:
        environment = self.install().folder
        if environment and (python := base_python(environment)):
            scene.jail.mount(python, str(python))
        argv = [f"{scene.installed}/bin/python", "-I", "-c", START, self.program(scene)]
        argv += ["chat", "--quiet", "--yolo", "--max-turns", str(scene.limits.requests + 1)]
        if self.lean:
            argv += ["--ignore-rules", "--toolsets", "terminal,file"]
        return Launch(
            argv,
            env={f"HERMES_{name}": str(patience_s(scene)) for name in TIME_OUTS.split()},
            stdin=scene.task.prompt,
            files={".hermes/config.yaml": json.dumps(self._config(scene), ensure_ascii=False)},
        )

    def _config(self, scene: Scene) -> dict[str, Any]:
        provider = {"name": "bench", "base_url": f"{scene.jail.url}/v1", "api_key": API_KEY}
        auxiliary = {"compression": {"timeout": patience_s(scene)}}
        config = {
            "model": {
                "provider": "custom:bench",
                "default": scene.model(),
                "context_length": self.window(scene.context),
                "max_tokens": scene.limits.output_tokens,
            },
            "custom_providers": [provider],
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            "model_catalog": {"enabled": False},
            "auxiliary": auxiliary,
        }
        lean = {
            "auxiliary": auxiliary | {"title_generation": {"enabled": False}},
            "compression": {"enabled": False},
            "agent": {"environment_probe": False, "verify_on_stop": False, "coding_context": "off"},
        }
        return config | lean if self.lean else config

    def purpose(self, request: Request) -> Purpose:
        return "turn" if request.tools else "other"
