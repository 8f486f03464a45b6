"""Tags that carry names in attributes, which several families share.

<invoke name="dim">
<parameter name="room">den</parameter>
</invoke>
"""

from dataclasses import replace

import regex

from callsift import Form
from callsift.grammars import TagParser


class InvokeParser(TagParser):
    """Attributes may be in double quotes, single quotes or none."""

    form = Form(
        '<invoke name="$name">\n$arguments</invoke>',
        between="\n",
        argument='<parameter name="$key">$value</parameter>\n',
    )
    empty_call_end = "/>"

    name_pattern = regex.compile(r"""name\s*=\s*["']?(?P<name>[\w.:/@$-]+)["']?\s*""")
    key_pattern = regex.compile(  # some models add DSML's attribute, which gives the type
        r"""\s*name\s*=\s*(?:"(?P<key>.*?)"|'(?P<key>.*?)'|(?P<key>[^\s"']+))"""
        r"""(?:\s+string\s*=\s*["']?(?:(?P<text>true)|(?P<json>false))["']?)?\s*"""
    )


class NamedCallParser(InvokeParser):
    """No family's own format. Models make it up from `<tool_call>`, with JSON or tags inside."""

    form = replace(InvokeParser.form, call='<tool_call name="$name">\n$arguments</tool_call>')

    name_pattern = regex.compile(
        r"""(?:id\s*=\s*\S+\s+)?name\s*=\s*["']?(?P<name>[\w.:/@$-]+)["']?"""
        r"""(?:\s+id\s*=\s*\S+)?\s*"""
    )


class DotsParser(InvokeParser):
    name = "dots"

    form = replace(
        InvokeParser.form,
        section="<dots_function_call>\n$calls\n</dots_function_call>",
        argument='<parameter name="$key">\n$value\n</parameter>\n',
    )
    section_optional = False
    accepts_objects = True


class Step3Parser(InvokeParser):
    name = "step3"

    form = Form(
        '<｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="$name">'
        "$arguments</steptml:invoke><｜tool_call_end｜>",
        section="<｜tool_calls_begin｜>$calls<｜tool_calls_end｜>",
        argument='<steptml:parameter name="$key">$value</steptml:parameter>',
    )
    call_end = ("</steptml:invoke>\n<｜tool_call_end｜>", "<｜tool_call_end｜>")
    name_end = '">'
    empty_call_end = ()

    name_pattern = regex.compile(
        r'function<｜tool_sep｜>\s*<steptml:invoke name="(?P<name>[^"\s]+)'
    )


class MiniCpm5Parser(InvokeParser):
    name = "minicpm5"

    form = Form(
        '<function name="$name">$arguments</function>',
        between="\n",
        argument='<param name="$key">$value</param>',
        string="<![CDATA[$value]]>",
        values="python",
        preamble="$content\n",
    )
    call_start = ("<function name=", "<functionname=")
    key_start = ("<param name=", "<paramname=")
    stop_tokens = "<|im_end|>"

    name_pattern = regex.compile(r"""["'](?P<name>[\w.:/@$-]+)["']\s*""")
    key_pattern = regex.compile(r"""["'](?P<key>.*)["']\s*""")
