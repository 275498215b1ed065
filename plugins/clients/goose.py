from msgspec import structs

from matrix import Installed, Launch, Purpose, Request, Scene, Shell, npm_package, processor

from .packaged import API_KEY, Packaged, instructions, patience_s

LEAN = "--no-profile --with-builtin developer"


class Goose(Packaged):
    """goose, on its OpenAI provider."""

    name = "goose"
    shell = Shell("shell")
    errors = {
        "exit_code": r"Command exited with code \d+\s*\Z",
    }

    version: str = "1.52.0"

    def package(self) -> Installed:
        return npm_package(f"@aaif/goose-binary-linux-{processor()}", self.version, "bin/goose")

    def launch(self, scene: Scene) -> Launch:
        env = {
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": scene.model(),
            "GOOSE_MODE": "auto",
            "GOOSE_CONTEXT_LIMIT": str(scene.context),
            "GOOSE_MAX_TOKENS": str(scene.limits.output_tokens),
            "GOOSE_DISABLE_KEYRING": "1",
            "GOOSE_TELEMETRY_ENABLED": "false",
            "OPENAI_HOST": scene.jail.url,
            "OPENAI_API_KEY": API_KEY,
            "OPENAI_TIMEOUT": str(patience_s(scene)),
        }
        argv = [self.program(scene), "run", "--quiet", "--no-session", "--instructions", "-"]
        if self.lean:
            env |= {"GOOSE_DISABLE_SESSION_NAMING": "true", "CONTEXT_FILE_NAMES": "[]"}
            argv += LEAN.split()
        return Launch(argv, env, stdin=scene.task.prompt)

    def purpose(self, request: Request) -> Purpose:
        if instructions(request).startswith("Generate a short title"):
            return "title"
        if not request.tools and "context limit" in instructions(request):
            return "compaction"
        return super().purpose(request)


class GooseShim(Goose):
    """goose with its toolshim: the model writes calls as text, and `roles.shim` interprets them."""

    name = "goose_shim"
    needs_tools = False
    reads_text_calls = True
    roles = ("shim",)

    def launch(self, scene: Scene) -> Launch:
        launch = super().launch(scene)
        shim = {
            "GOOSE_TOOLSHIM": "true",
            "GOOSE_TOOLSHIM_OLLAMA_MODEL": scene.model("shim"),
            "OLLAMA_HOST": scene.jail.url,
            "OLLAMA_TIMEOUT": str(patience_s(scene)),
        }
        return structs.replace(launch, env=launch.env | shim)
