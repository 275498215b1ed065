"""Read and check a task's `task.yaml`, and describe the jail that it asks for."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from matrix import BadInput, JailSpec, Limits, unknown
from matrix.util import images
from matrix.util.cache import per_run
from matrix.util.live_files import LiveFiles
from matrix.util.network.settings import Host, Network, NetworkMode, check_hosts
from matrix.util.text import convert, read_yaml, refuse_yml

from . import mounts

HIDDEN_FOLDERS = ("oracle", "solution")
BOOLEAN_KEYS = ("passes_untouched", "no_fences", "mypy", "git")
LIST_KEYS = ("requires", "mounts", "allowed_hosts")
YAML_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}

VariableName = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")]
FolderName = Annotated[str, Meta(pattern=r"^\w[\w./-]*$", max_length=200)]
Score = Annotated[float, Meta(gt=0, le=1)]


class TaskYaml(Struct, frozen=True, omit_defaults=True):
    """The keys of `task.yaml`. Those that differ from their default go into the task's digest."""

    # Or `prompt`, for a task without tools. The answer is then the last fenced block of the reply
    # that defines what the prompt names, with the blocks that it needs. Without fences, it is the
    # reply less its unindented prose.
    kind: Literal["workspace", "prompt"] = "workspace"
    family: str | None = None  # a label by which reports group tasks
    # How much the task counts in `weighted_score`. Pass rates count all tasks equally.
    weight: Annotated[float, Meta(gt=0, le=1e6)] = 1
    limits: dict[str, Any] = {}  # any of the keys under `limits`; the command line overrides them
    requires: tuple[str, ...] = ()  # programs of the host; the task is refused if one is missing
    # Files to mount read-only, each as `HOST` or `HOST:/INSIDE`, from the task's folder. Their
    # content, apart from `.git` and caches, is part of the task's version. A mount is read once,
    # and then only listed after each cell.
    mounts: tuple[str, ...] = ()
    # Variables. `$HOME` and `$WORKSPACE` are filled in, and so is `$PATH` in `PATH`.
    env: dict[VariableName, str] = {}
    image: str | None = None  # an image to work in: a name to pull, or `FOLDER/Dockerfile` to build
    # The network of the agent and the oracle: `none`, `allowlist` or `public`. The command line
    # overrides it.
    network: NetworkMode = "none"
    allowed_hosts: tuple[Host, ...] = ()  # the hosts that `network: allowlist` lets through
    # The name of the agent's folder, in place of `project`. Set it only if the task depends on it,
    # since the server then cannot reuse its cache of the client's opening prompt.
    workspace_name: FolderName | None = None
    # Make the workspace a git repository with one commit, which ignores what `setup.sh` added.
    # `.git` is removed before grading.
    git: bool = False
    pass_score: Score | None = None  # pass at this JUnit score or above, whatever the exit status
    passes_untouched: bool = False  # the right thing to do is to change nothing
    # In a prompt task, the file that the reply's code is written to. In `solution/` and in a cheat,
    # this file holds the reply.
    answer: str = "answer.py"
    # The prompt of a prompt task forbids code fences. A reply that has any is noted, and may pass.
    no_fences: bool = False
    # The answer to a prompt task must also pass `mypy --strict`, which must be installed. That
    # leaves the score alone. If only mypy fails, `detail` is `mypy`.
    mypy: bool = False

    @property
    def declared_network(self) -> Network:
        return Network(self.network, self.allowed_hosts)

    def jail_spec(self, folder: Path) -> JailSpec:
        """Return the jail that the task asks for. Relative mounts start from `folder`."""
        # The jail's variables are UTF-8, whatever our own locale is.
        env = {key: os.fsdecode(value.encode()) for key, value in self.env.items()}
        return JailSpec(
            self.workspace_name,
            self.requires,
            dict(_resolve_mount(mount, folder) for mount in self.mounts),
            env,
            self.declared_network,
            image=image.id if (image := self.image_source(folder)) else None,
        )

    def mounts_digest(self, folder: Path) -> str | None:
        """Hash the mounts' content. Return None without any, or if this machine lacks one."""
        return mounts.digest(self.live_mounts(folder))

    def live_mounts(self, folder: Path) -> list[LiveFiles]:
        """Return the mounts with their hashes, or none if this machine lacks one."""
        try:
            return [mounts.watch(_resolve_mount(mount, folder)[1]) for mount in self.mounts]
        except BadInput:  # a cluster's driver need not have them, and `jail_spec` reports it
            return []

    def image_source(self, folder: Path) -> images.Source | None:
        """Return where the task's image comes from, if it has one."""
        return _image_source(self.image, folder) if self.image else None


def read_task_yaml(folder: Path) -> TaskYaml:
    """Read and check a task's `task.yaml`. Without that file, every key has its default."""
    path = folder / "task.yaml"
    refuse_yml(path)
    written = read_yaml(path) if path.exists() else {}
    _check_keys(written, TaskYaml, path)
    values = {key: _normalize(key, value) for key, value in written.items() if value is not None}
    config = convert(values, TaskYaml, str(path))
    _check_keys(config.limits, Limits, path)
    if {"", ".", ".."}.intersection(config.answer.split("/")):
        raise BadInput(f"{path}: answer must name a file in the workspace, not {config.answer!r}")
    for mount in config.mounts:
        if ":" in mount and not mount.partition(":")[2].startswith("/"):
            raise BadInput(f"{path}: mounts: write {mount!r} as HOST or HOST:/INSIDE")
    if config.kind != "prompt" and (config.mypy or config.no_fences):
        raise BadInput(f"{path}: mypy and no_fences are for tasks of kind prompt")
    if config.kind == "prompt" and config.git:
        raise BadInput(f"{path}: git is for tasks of kind workspace")
    if config.image and (folder / "setup.sh").exists():
        raise BadInput(f"{path}: a task with an image cannot have a setup.sh; use a Dockerfile")
    check_hosts(config.allowed_hosts, f"{path}: allowed_hosts")
    if config.allowed_hosts and config.network != "allowlist":
        raise BadInput(f"{path}: allowed_hosts has no effect without `network: allowlist`")
    limits = convert(config.limits, Limits, f"{path}: limits")
    return replace(config, limits={key: getattr(limits, key) for key in config.limits})


@per_run
def _image_source(image: str, folder: Path) -> images.Source:
    if not image.endswith("Dockerfile"):
        return images.Name(image)
    dockerfile = (folder / image).resolve()
    if not dockerfile.is_file():
        raise BadInput(f"{folder / 'task.yaml'}: image: {dockerfile} does not exist")
    if any(_overlap(dockerfile.parent, (folder / name).resolve()) for name in HIDDEN_FOLDERS):
        raise BadInput(
            f"{folder / 'task.yaml'}: image: the build would see this task's oracle or solution; "
            "give the Dockerfile a folder of its own"
        )
    return images.Dockerfile(dockerfile)


def _overlap(first: Path, second: Path) -> bool:
    return first.is_relative_to(second) or second.is_relative_to(first)


@per_run  # so that a link which is pointed elsewhere has no effect on a run
def _resolve_mount(mount: str, folder: Path) -> tuple[str, Path]:
    """Turn an entry of `mounts` into its path inside the jail and its path on the host."""
    written, _, inside = mount.partition(":")
    host = (folder / Path(written).expanduser()).resolve()
    if not host.exists():
        raise BadInput(f"{folder / 'task.yaml'}: mounts: {host} does not exist")
    for hidden in ((folder / name).resolve() for name in HIDDEN_FOLDERS):
        if _overlap(host, hidden):
            raise BadInput(
                f"{folder / 'task.yaml'}: mounts: {host} would show the agent this task's "
                "oracle or solution; mount only the folder that it needs"
            )
    return inside or str(host), host


def _normalize(key: str, value: Any) -> Any:
    """Accept yes, no, on and off for a boolean, and a single value for a list."""
    if isinstance(value, str) and key in BOOLEAN_KEYS:
        return YAML_BOOLEANS.get(value.lower(), value)
    if isinstance(value, str) and key in LIST_KEYS:
        return [value]
    return value


def _check_keys(values: dict[str, Any], struct: type[Struct], path: Path) -> None:
    for key in values:
        if key not in struct.__struct_fields__:
            raise BadInput(f"{path}: {unknown('key', str(key), struct.__struct_fields__)}")
