"""Following values through functions, and noting the calls and writes that rules judge.

The order of statements is ignored: a name is the set of all that is ever assigned to it. Each
function is followed again whenever a set that it read has grown, until none grows.

    def __init__(self, engine):               `engine` is a tokenizer, by its position
        self.read = cache(engine.decode)      so `self.read` is its method `decode`
    def run(self, ids):
        return self.read(ids)                 and this calls it

Each class here adds one layer to the class before it: `Memory`, `Expressions`, `CallExpressions`
and `Flow`.
"""

from callsift.lint._flow.statements import Flow

__all__ = ["Flow"]
