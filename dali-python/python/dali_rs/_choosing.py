"""Applying functions of nodes at random."""

from collections.abc import Callable, Sequence
from typing import Any

from dali_rs._graph import DataNode, switch
from dali_rs._operators import invoke


def one_of(functions: Sequence[Callable[..., Any]], weights: Sequence[float] | None = None) -> Callable[..., Any]:
    """A function of nodes that applies one of `functions` to each sample. Each computes only its own samples.

    They take the same nodes, and give equally many of the same types. Without `weights`, all are equally likely.
    """
    functions, shares = list(functions), [1.0] * len(functions) if weights is None else list(weights)
    if len(shares) != len(functions) or not any(shares) or not all(share >= 0 for share in shares):
        raise ValueError(f"one_of needs functions, and a weight of 0 or more for each, but has the weights {shares}")

    def apply(*nodes: Any) -> Any:
        if not any(isinstance(node, DataNode) for node in nodes):
            raise TypeError("one_of and with_probability take nodes; `transforms.RandomChoice` also runs at once")
        choice = invoke("random.choice", [len(shares)], {"p": [share / sum(shares) for share in shares]})
        return switch(choice, [lambda function=function: function(*nodes) for function in functions])

    return apply


def with_probability(probability: float, function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of nodes that applies `function` to some samples, and passes the others on."""
    if not 0 <= probability <= 1:
        raise ValueError(f"with_probability: `probability` must be from 0 to 1, but is {probability}")
    return one_of([lambda *nodes: nodes if len(nodes) > 1 else nodes[0], function], [1 - probability, probability])
