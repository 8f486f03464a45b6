"""Reading a call only to learn where it ends, and whether it is whole."""

from collections.abc import Callable
from dataclasses import dataclass

from callsift._engine.turn import Turn
from callsift._events import Problem
from callsift._text.source import Reading

_SLICE = 256  # so that a dry run of a short call in a long text copies little of it


@dataclass(slots=True)
class DryRun:
    completed: bool  # it gave a call
    gave_text: bool
    problems: set[str]

    @property
    def is_sound(self) -> bool:
        return self.completed and self.problems <= {"repaired", "unknown_tool", "stray_marker"}


def dry_run(turn: Turn, read: Callable[[Turn], Reading[object]]) -> Reading[DryRun]:
    """Run a reader over held text and report nothing. The source ends up where the reader did."""
    source = turn.source
    fork = source.fork()
    scratch = turn.scratch_copy(fork)
    for _ in read(scratch):
        text = yield from source.take(_SLICE)
        fork.push(text)
        fork.look_alikes = source.look_alikes
        if not text:
            fork.ending, fork.may_be_cut = source.ending, source.may_be_cut
    source.join(fork)
    output = scratch.output
    problems = {event.code for event in output.events if isinstance(event, Problem)}
    return DryRun(output.completed, output.content.visible, problems)
