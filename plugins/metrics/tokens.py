"""Tokens, by the server's own counts. A total with a part missing is unknown."""

from collections.abc import Iterable

from matrix import Episode, Reply, Usage, metric, split_reasoning


def usages(episode: Episode) -> list[Usage]:
    return [one.reply.usage for one in episode.agent if one.reply and not one.refusal]


def reasoning(reply: Reply) -> str:
    """Some servers set it apart, and others leave it in the text."""
    return reply.reasoning + split_reasoning(reply.text)[0]


def total(counts: Iterable[int | None]) -> int | None:
    listed = list(counts)
    return None if None in listed or not listed else sum(filter(None, listed))


@metric(better="lower")
def prompt_tokens(episode: Episode) -> int | None:
    """Tokens in all the agent's prompts, cached ones and side requests included."""
    return total(usage.prompt_tokens for usage in episode.once(usages))


@metric(better="lower")
def completion_tokens(episode: Episode) -> int | None:
    """Tokens that the agent's model wrote, reasoning included."""
    return total(usage.completion_tokens for usage in episode.once(usages))


@metric
def reasoning_tokens(episode: Episode) -> int | None:
    """Tokens of reasoning; NULL where the server does not count them."""
    replies = [one.reply for one in episode.agent if one.reply and not one.refusal]
    return total(one.usage.reasoning_tokens or (None if reasoning(one) else 0) for one in replies)


@metric
def reasoning_chars(episode: Episode) -> int:
    """Characters of reasoning, which are known on every server."""
    return sum(len(reasoning(one.reply)) for one in episode.agent if one.reply)


@metric(better="lower")
def opening_tokens(episode: Episode) -> int | None:
    """The size of the first turn's prompt: instructions, tools and task."""
    return episode.turns[0].reply.usage.prompt_tokens if episode.turns else None


@metric(better="lower")
def peak_context_tokens(episode: Episode) -> int | None:
    """The largest prompt together with its reply."""
    sizes = [total([one.prompt_tokens, one.completion_tokens]) for one in episode.once(usages)]
    return max(filter(None, sizes), default=None)


@metric(better="lower")
def peak_context_use(episode: Episode) -> float | None:
    """`peak_context_tokens` as a share of the model's window."""
    peak, window = peak_context_tokens(episode), episode.attempt.model.context
    return peak / window if peak and window else None


@metric
def client_context(episode: Episode) -> int | None:
    """The window that the client was told of: the real one, unless it refuses one so small."""
    return episode.attempt.client_context


@metric(better="higher")
def cache_reuse(episode: Episode) -> float | None:
    """The share of prompt tokens that came from the cache; NULL where the server does not say."""
    cached = total(usage.cached_tokens for usage in episode.once(usages))
    prompts = prompt_tokens(episode)
    return cached / prompts if prompts and cached is not None else None
