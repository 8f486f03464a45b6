"""Functionary. The prompt of v3.2 ends in `>>>`, so its output begins with a name, or with `all`.

<function=dim>{"pct": 40}</function>

all
On it.>>>dim
{"pct": 40}
"""

from callsift import Form
from callsift.grammars import HeaderParser

_ENDS_OF_A_TURN = ("<|eot_id|>", "<|eom_id|>")


class FunctionaryV31Parser(HeaderParser):
    name = "functionary_v31"

    form = Form("<function=$name>$arguments</function>")
    stop_tokens = _ENDS_OF_A_TURN


class FunctionaryV32Parser(HeaderParser):
    name = "functionary_v32"

    form = Form(">>>$name\n$arguments", answer=">>>all\n$content", prompted=">>>")
    opener_is_a_word = True
    stop_tokens = _ENDS_OF_A_TURN
