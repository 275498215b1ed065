"""Count the calls that change a conversation task's state. Other tasks give NULL."""

from matrix import Episode, metric

from .prompt_answers import fact


@metric
def writes(episode: Episode) -> int | None:
    """Calls to a conversation task's tools that change its state, accepted or not."""
    return fact(episode, "writes")


@metric
def effective_writes(episode: Episode) -> int | None:
    """Writes that did change the state."""
    return fact(episode, "effective_writes")


@metric(better="lower")
def unconfirmed_writes(episode: Episode) -> int | None:
    """Writes where the customer's latest message was no yes. NULL if one was not in English."""
    return fact(episode, "unconfirmed_writes")


@metric(better="lower")
def extra_writes(episode: Episode) -> int | None:
    """Writes beyond the number that the ground truth makes with the same tool."""
    return fact(episode, "extra_writes")


@metric(better="lower")
def repeated_writes(episode: Episode) -> int | None:
    """Writes with the same tool and arguments as an earlier one."""
    return fact(episode, "repeated_writes")
