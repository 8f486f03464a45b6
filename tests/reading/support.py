from callsift.testing import check_output
from tests.samples import TOOLS
from tests.support import load

ANSWERING = "<|open|>response<|sep|>"  # closes the reasoning in which Kimi K3 begins


def read(name, text, reasoning=None, **request):
    """Parse `text`, checking that it gives the same character by character."""
    request.setdefault("tools", TOOLS)
    if name == "kimi_k3" and not reasoning:
        request.setdefault("prompt_tail", ANSWERING)
    return check_output(load(name, reasoning), text, **request)
