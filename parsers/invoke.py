"""Tags that carry names in attributes, which several families share.

<invoke name="dim">
<parameter name="room">den</parameter>
</invoke>
"""

import regex

from callsift.grammars import TagParser


class InvokeParser(TagParser):
    """Attributes may be in double quotes, single quotes or none."""

    call_start = "<invoke "
    call_end = "</invoke>"
    name_end = ">"
    empty_call_end = "/>"
    key_start = "<parameter "
    key_end = ">"
    value_end = "</parameter>"

    name_pattern = regex.compile(r"""name\s*=\s*["']?(?P<name>[\w.:/@$-]+)["']?\s*""")
    key_pattern = regex.compile(
        r"""\s*name\s*=\s*(?:"(?P<key>.*)"|'(?P<key>.*)'|(?P<key>[^\s"']+))\s*"""
    )


class DotsParser(InvokeParser):
    name = "dots"

    section_start = "<dots_function_call>"
    section_end = "</dots_function_call>"
    section_optional = False
    accepts_objects = True
    newline_padding = True


class Step3Parser(InvokeParser):
    name = "step3"

    section_start = "<｜tool_calls_begin｜>"
    section_end = "<｜tool_calls_end｜>"
    call_start = "<｜tool_call_begin｜>"
    call_end = (
        "</steptml:invoke><｜tool_call_end｜>",
        "</steptml:invoke>\n<｜tool_call_end｜>",
        "<｜tool_call_end｜>",
    )
    name_end = '">'
    empty_call_end = ()
    key_start = "<steptml:parameter "
    value_end = "</steptml:parameter>"

    name_lead = ('function<｜tool_sep｜><steptml:invoke name="',)
    name_pattern = regex.compile(
        r'function<｜tool_sep｜>\s*<steptml:invoke name="(?P<name>[^"\s]+)'
    )


class MiniCpm5Parser(InvokeParser):
    name = "minicpm5"

    call_start = ("<function name=", "<functionname=")
    call_end = "</function>"
    key_start = ("<param name=", "<paramname=")
    value_end = "</param>"
    verbatim_start = "<![CDATA["
    verbatim_end = "]]>"
    python_values = True
    stop_tokens = "<|im_end|>"

    name_pattern = regex.compile(r"""["'](?P<name>[\w.:/@$-]+)["']\s*""")
    key_pattern = regex.compile(r"""["'](?P<key>.*)["']\s*""")
