"""Where the time went, on the cell's clock."""

from statistics import median

from matrix import Episode, metric

ONE_PIECE_S = 0.01  # a reply that arrives faster than this tells nothing of the rate


@metric(better="lower")
def first_token_s(episode: Episode) -> float | None:
    """The median wait for a turn's first token."""
    waits = [one.exchange.first_token_s for one in episode.turns]
    known = [wait for wait in waits if wait is not None]
    return median(known) if known else None


@metric(better="higher")
def tokens_per_s(episode: Episode) -> float | None:
    """Tokens written per second of generation, by the server's timing or else the stream's."""
    tokens, seconds = 0, 0.0
    for turn in episode.turns:
        usage, exchange = turn.reply.usage, turn.exchange
        streamed = exchange.duration_s - (exchange.first_token_s or exchange.duration_s)
        if usage.completion_tokens and usage.generation_s:
            tokens += usage.completion_tokens
            seconds += usage.generation_s
        elif usage.completion_tokens and streamed > ONE_PIECE_S:
            tokens += usage.completion_tokens - 1
            seconds += streamed
    return tokens / seconds if tokens else None


@metric(better="lower")
def client_start_s(episode: Episode) -> float | None:
    """From the client's launch to its first request."""
    return min((exchange.started_s for exchange in episode.exchanges), default=None)


@metric(better="lower")
def model_s(episode: Episode) -> float:
    """Time with a request under way, in any role. Overlapping requests count once."""
    busy = reached = 0.0
    for start, duration in sorted((one.started_s, one.duration_s) for one in episode.exchanges):
        busy += max(start + duration - max(start, reached), 0)
        reached = max(reached, start + duration)
    return busy


@metric(better="lower")
def tools_s(episode: Episode) -> float | None:
    """`wall_s` less `client_start_s` and `model_s`: tools, and the client's own work."""
    talk, start = episode.attempt.talk, client_start_s(episode)
    if talk is None or start is None:
        return None
    return max(talk.wall_s - start - (model_s(episode) or 0), 0)
