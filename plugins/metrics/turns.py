"""The shape of the conversation."""

from matrix import Episode, metric


@metric(better="lower")
def turns(episode: Episode) -> int:
    """Whole replies of the agent's model, without side requests."""
    return len(episode.turns)


@metric
def side_requests(episode: Episode) -> int:
    """Requests that the client made for itself, such as titles and compactions."""
    return sum(exchange.purpose != "turn" for exchange in episode.agent)


@metric(better="lower")
def compactions(episode: Episode) -> int:
    """Times that the client had the history summarised."""
    return sum(one.purpose == "compaction" and bool(one.whole) for one in episode.agent)


@metric(better="lower")
def nudges(episode: Episode) -> int:
    """Times that the gateway told the model to go on."""
    return sum(exchange.nudge for exchange in episode.agent)


@metric(better="lower")
def samples(episode: Episode) -> int:
    """Replies drawn for the same opening prompt: 1 unless `best_of` asked again."""
    requests = [turn.exchange.request for turn in episode.turns]
    return sum(request.messages == requests[0].messages for request in requests)
