"""The repairer as the proxy uses it: it also tells the operator and the client of each problem."""

from typing import Any, TypeVar, cast

from callsift.servers._reporting.reporter import Reporter
from callsift.servers.openai import Repairer

T = TypeVar("T")

PROBLEMS_FIELD = "callsift"
_MOST_TOLD = 100  # problems, of which a looping model may make thousands


class ReportingRepairer(Repairer):
    """It takes dicts. In a stream, problems go with the chunk that finishes the reply."""

    _told = 0

    def completion(self, completion: T) -> T:
        return self._with_problems(super().completion(completion))

    def feed(self, chunk: T) -> T:
        repaired = super().feed(chunk)
        is_due = len(self.problems) > self._told and self.is_finished
        return self._with_problems(repaired) if is_due else repaired

    def finish(self, *, failed: bool = False) -> Any:
        last = super().finish(failed=failed)
        if last is None and self.problems[self._told : _MOST_TOLD]:
            last = self._response.chunk_with([])
        return last and self._with_problems(last)

    def _reporter(self) -> Reporter:
        return Reporter(self._settings.parser, self._settings.request)

    def _with_problems(self, response: T) -> T:
        """Add their codes and messages, and never their text."""
        problems, self._told = self.problems[self._told : _MOST_TOLD], len(self.problems)
        if not problems:
            return response
        told = [{"code": p.code, "message": p.message, "call_id": p.call_id} for p in problems]
        return cast(T, cast(Any, response) | {PROBLEMS_FIELD: {"problems": told}})
