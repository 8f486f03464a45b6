"""MiroThinker. The server's name is dropped, as a request's tools have none.

<use_mcp_tool>
<server_name>home</server_name>
<tool_name>dim</tool_name>
<arguments>
{"pct": 40}
</arguments>
</use_mcp_tool>
"""

from callsift import Form
from callsift.grammars import HeaderParser


class MiroThinkerParser(HeaderParser):
    name = "mirothinker"

    form = Form(
        "<use_mcp_tool>\n<server_name>$label</server_name>\n<tool_name>$name</tool_name>\n"
        "<arguments>\n$arguments\n</arguments>\n</use_mcp_tool>",
        between="\n",
        preamble="$content\n\n",
    )
    call_end = ("</arguments></use_mcp_tool>", "</use_mcp_tool>")
    stop_tokens = "<|im_end|>"
