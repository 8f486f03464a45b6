"""What the hooks learn of a request, on its way to that request's detectors."""

from functools import cached_property
from typing import Any

from callsift.servers._wires.endings import Ending
from callsift.servers._wires.gate import Pulse


class Context(str):
    """The end of the prompt, with more beside it.

    SGLang passes a request's `prefix` to where each detector is built, and nothing else of the
    request. So this is a string, and travels in that slot.
    """

    request_id: str | None = None
    reasoning: str | None = None  # the name of the style that the first stage has split off
    is_answer = False  # a `response_format` holds, so no text is a call without a marker
    is_routed = False  # nor is it if the first stage has seen the model mark it as its answer
    allowed_tools: object = None  # such a choice, which SGLang itself takes for `auto`
    finish: dict[str, Any] | None = None  # of the choice that is being read

    def note_outputs(self, outputs: list[dict[str, Any]]) -> None:
        """Note why the outputs that are about to be read have ended, if it is the same for all."""
        first, *others = (output["meta_info"]["finish_reason"] for output in outputs)
        self.finish = dict(first) if first and all(one == first for one in others) else None
        self.request_id = outputs[0]["meta_info"]["id"]

    @cached_property
    def pulse(self) -> Pulse:
        return Pulse()

    @property
    def ending(self) -> Ending:
        kind = self.finish and self.finish["type"]
        if kind == "stop":
            return "unknown" if self.stop_string else "stop"
        return "unknown" if kind is None else "length" if kind == "length" else "abort"

    @property
    def stop_string(self) -> str:
        matched = self.finish and self.finish.get("matched")
        return matched if isinstance(matched, str) else ""
