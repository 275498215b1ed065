"""Define the one form of a conversation. Dialects translate into it, and backends out of it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

# What the gateway tells a model that stops short, under `nudges`.
NUDGE = "Go on: do now what you said you would do, with your tools."


class Image(Struct, frozen=True):
    url: str  # a data: URL, or a link


class Call(Struct, frozen=True):
    """A tool call, as a model made it."""

    id: str
    name: str
    arguments: str  # JSON as it was written, which may be broken


def wrapped(arguments: str) -> dict[str, Any]:
    """Wrap broken arguments in an object, for a format that takes nothing else."""
    return {"invalid_json": arguments}


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[str | Image, ...] = ()  # its content
    reasoning: str = ""  # of an assistant's message, where the server sets it apart
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    server_state: dict[str, Any] | None = None  # that of the reply which this message repeats

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema, its keys in the client's order


class Decoding(Struct, frozen=True, omit_defaults=True):
    """Pinned sampler settings. None leaves the model's own."""

    # How freely tokens are drawn; 0 always takes the likeliest.
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    # Draw only from the likeliest tokens that together have this probability.
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    # Draw only from this many of the likeliest tokens
    top_k: Annotated[int, Meta(ge=-1)] | None = None
    # Leave out tokens that are less likely than this share of the likeliest.
    min_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    # The penalty on recent tokens. Servers' defaults differ, so set it when you compare servers.
    repeat_penalty: Annotated[float, Meta(gt=0, le=1000)] | None = None
    # Whether the model reasons: true, false, or the effort low, medium, high, xhigh or max.
    think: bool | Literal["low", "medium", "high", "xhigh", "max"] | None = None
    # The base of each request's own seed, which also depends on the task, the repeat and the
    # request's number. It is thus the same in every arm.
    seed: int | None = None
    from_client: bool | None = None  # the client's own settings fill in those that are not set
    extra: dict[str, Any] | None = None  # further request fields, which are sent unproved

    def pinned(self) -> dict[str, Any]:
        """Return the settings that are set, apart from `from_client` and `extra`."""
        settings = structs.asdict(self) | {"from_client": None, "extra": None}
        return {key: value for key, value in settings.items() if value is not None}

    def __hash__(self) -> int:
        return hash((*self.pinned().items(), *sorted(self.extra or ())))


class Request(Struct, frozen=True, omit_defaults=True):
    """A request for one reply, in no client's or server's own format."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    model: str = ""  # the name that the client gave
    asked: dict[str, Any] = {}  # the client's own decoding fields: see `Decoding.from_client`
    decoding: Decoding = Decoding()  # set by the gateway
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    tool_choice: str | dict[str, Any] | None = None  # in OpenAI chat's form
    parallel_calls: bool | None = None
    output_format: dict[str, Any] | None = None  # in the form of OpenAI chat's `response_format`
    stream: bool = False


class Usage(Struct, frozen=True, omit_defaults=True):
    """The server's own counts. None is unknown."""

    prompt_tokens: int | None = None  # the whole prompt, cached tokens included
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    generation_s: float | None = None


Finish = Literal["stop", "tool_calls", "length", "malformed", "looped"]
"""`malformed`: the server could not parse the model's call. `looped`: cut for repeating itself."""


class Reply(Struct, frozen=True, omit_defaults=True):
    """What the model answered."""

    finish: Finish
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage = Usage()
    unparsed_calls: int = 0  # a lower bound on the calls that the server refused or swallowed
    note: str = ""  # the server's words about them
    server_state: dict[str, Any] | None = None  # what the server wants back, such as signatures

    @property
    def cut_short(self) -> bool:
        """Tell whether a length limit or a loop ended the reply, and not the model."""
        return self.finish in ("length", "looped")

    def as_message(self) -> Message:
        parts = (self.text,) if self.text else ()
        return Message("assistant", parts, self.reasoning, self.calls)


class Delta(Struct, frozen=True):
    """A piece of a reply on its way to the client. Calls travel whole, at the end."""

    channel: Literal["text", "reasoning"]
    text: str


RefusalKind = Literal[
    "overflow",  # the prompt does not fit the window
    "server",  # a 5xx, a 429, a dropped stream, an error inside a 200: worth another try
    "rejected",  # the server turned the request down, and would again
    "unexplained",  # an unrecognised error on a healthy server: the model may have caused it
    "truncated",  # the server cut the prompt without a word
    "limit",  # the cell is over
    "forbidden",  # a model that this cell did not declare
]


CONNECTION_BROKE = "broke before the reply had ended"  # how the message of such an error ends


class Refusal(Exception):
    """A server's or the gateway's error in place of a reply; never a model that declines.

    Each dialect words it as its own clients expect.
    """

    def __init__(self, kind: RefusalKind, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.kind: RefusalKind = kind
        self.message = message
        self.retry_after_s = retry_after_s

    @property
    def unrecognised(self) -> bool:
        """Tell whether nothing shows what caused the error, so that the model's output may have."""
        return False


class Dropped(Refusal):
    """The server took a request, and its response broke off without an error or an end."""

    is_immediate = False  # it ended at once and with no response, as behind a tunnel to nothing
