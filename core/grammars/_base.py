"""The base of grammars: what the engine asks of one, and the steps that most of them share.

The engine finds an opener and steps over it. The grammar reads the rest of the call:

    <tool_call>   dim<arg_key>pct</arg_key><arg_value>40</arg_value>   </tool_call>
    the engine    `read_call`, which begins with `read_header`         `close_call`
"""

import os
from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import regex

from callsift._declare.derive import Derived, header_framing
from callsift._declare.fields import listed
from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._declare.tools import CompiledFraming, ToolFormat
from callsift._output.call import Call
from callsift._output.read_call import Wait
from callsift._schema.schema import Schema
from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.markers import Markers, markers, union
from callsift._text.source import ENDS, Reading, Source
from callsift._text.strays import next_stray_closer
from callsift._text.trust import is_built_in
from callsift.grammars._interface import PluginCall, PluginSource
from callsift.grammars._values.plain import PlainArguments
from callsift.grammars._values.writing import as_argument, as_json, as_raw

if TYPE_CHECKING:
    from callsift._ebnf.notation import Notation, Setting


_LEFTOVER_JSON = tuple('}],"')
_LONGEST_HEADER_AHEAD = 128
_QUOTE_MARKS = regex.compile(r"""(["'`])([\w.:/@$-]+)\1""")
_AFTER_A_NAME = regex.compile(r'\n?[<{(\[]|\n```|:[0-9]|">')


def id_in(header: regex.Match[str]) -> str | None:
    """Return the id that a call's header gives, if its pattern has a group for one."""
    if "id" not in header.re.groupindex:
        return None
    return header["id"]


class ToolParser(ToolFormat):
    """A tool-call format, with the grammar that reads it.

    A format subclasses a grammar from `callsift.grammars`. A grammar implements `read_call`.
    """

    compiled: "CompiledFormat"

    @classmethod
    def _check_complete(cls) -> None:
        if cls.read_call is ToolParser.read_call:
            cls._refuse("read_call", "is missing: subclass a grammar from callsift.grammars")
        super()._check_complete()

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        """Read from just after `call_start` to the end of the call, and `complete` it."""
        raise NotImplementedError

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """Return a call's id. `written` is the one that the model gave, if any."""
        if written and self.form and "id" in shape(self.form.call).holes:
            return written
        return "call_" + os.urandom(12).hex()

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        """Return what fills a form's `$arguments`: each as the form's `argument`, or else JSON."""
        if not form.argument:
            return as_json(arguments, form)
        return form.between_arguments.join(
            as_argument(form, key, value, as_raw(value, form)) for key, value in arguments.items()
        )

    def arguments_pattern(self, schema: Schema) -> str | None:
        """Return a regular expression for `$arguments`. A plugin with its own reader needs it."""
        return None

    # Forms

    def notation_for(self, setting: "Setting", form: Form) -> "Notation":
        """Return what a decoding grammar allows in `$arguments`.

        Each notation is imported only here, as most programs never build a grammar.
        """
        from callsift._ebnf.notation import Notation

        return Notation(setting)

    def plain_arguments_for(self, form: Form) -> PlainArguments | None:
        """Return what reads a form's `$arguments` in one go, if the grammar has such a thing."""
        return None

    @classmethod
    def _derive(cls, form: Form) -> Derived:
        if not form.call:
            raise ValueError("must state `call`, the text of one call")
        derived = {**super()._derive(form), **cls._derive_call(form)}
        wrappers = derived["content_wrappers"]
        if isinstance(wrappers, tuple):
            openers = listed(cls.call_start)  # in which a preamble may end
            derived["content_wrappers"] = tuple(one for one in wrappers if one not in openers)
        if cls.bare_start:  # a model whose own calls have an opener leaves it out only at the start
            derived["bare_after_text"] = not derived["call_start"]
        return derived

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        """Return the attributes that follow from how a form writes calls."""
        call = shape(form.call)
        return header_framing(form, call, call.tail, cls.call_start)

    def _plain_form(self, body: str, **fields: Any) -> Form:
        """Return a form whose call is `body` between this class's markers."""
        section = f"{self._first('section_start')}${{calls}}{self._first('section_end')}"
        call = self._first("call_start") + body + self._first("call_end")
        return Form(call, section=section, **fields)

    def write_name(self, name: str) -> str:
        return name

    # Steps that grammars share

    def read_header(
        self, source: PluginSource, ends: Markers, pattern: regex.Pattern[str]
    ) -> Reading[tuple[regex.Match[str], str]]:
        """Read up to one of `ends`. Return the match of `pattern`, and the marker, still unread."""
        assert isinstance(source, Source)
        header, marker = yield from source.header(ends)
        return self.match_header(source, pattern, header, marker), marker

    def match_header(
        self, source: Source, pattern: regex.Pattern[str], header: str, marker: str
    ) -> regex.Match[str]:
        if marker in ENDS:
            if source.patterns.match(pattern, header, partial=True):
                raise Truncated
        elif found := source.patterns.match(pattern, header):
            return found
        raise Malformed("expected a name")

    def _read_call_header(
        self, source: Source, call: Call, ends: Markers
    ) -> Reading[tuple[regex.Match[str], str]]:
        """Like `read_header` with `name_pattern`, repairing a name that stands in quotes."""
        header, marker = yield from self._read_name_text(source, call, ends)
        is_prose = call.drifted and "(" in header  # as in `dim(room="den") failed`
        while marker == '"' and not is_prose:
            quoted = yield from source.match(_QUOTE_MARKS)
            if not quoted:
                break
            source.skip(quoted)
            rest, marker = yield from source.header(ends, len(header))
            header += quoted + rest
        return self._match_name(source, call, header, marker), marker

    def _read_name_text(
        self, source: Source, call: Call, ends: Markers
    ) -> Reading[tuple[str, str]]:
        """Return the reader of the text that `name_pattern` is for, and of the marker after it."""
        if (call.bare or (call.drifted and call.is_unmarked)) and " " not in ends:
            return self._read_while_it_fits(source, ends)
        return source.header(ends)

    def _read_while_it_fits(self, source: Source, ends: Markers) -> Reading[tuple[str, str]]:
        """Give up at the first word that cannot be a header's, so that prose is not held back."""
        stops, text = markers(*sorted(ends), " ", "\n"), ""
        while True:
            word, marker = yield from source.header(stops, len(text))
            if marker in ends or marker in ENDS:
                return text + word, marker
            text += word + marker
            if not source.patterns.match(self.name_pattern, text, partial=True):
                raise Malformed("expected a name")
            source.skip(marker)

    def _match_name(self, source: Source, call: Call, header: str, marker: str) -> regex.Match[str]:
        if (call.bare or call.drifted) and source.holds_look_alike():
            raise Malformed("expected a control token, and not text that spells one")
        try:
            return self.match_header(source, self.name_pattern, header, marker)
        except Malformed:
            unquoted, count = _QUOTE_MARKS.subn(r"\2", header, count=1)
            if not count or call.bare:
                raise
        found = self.match_header(source, self.name_pattern, unquoted, marker)
        if call.tools.excludes(found["name"]):
            raise Malformed("expected a name")
        call.repair(repairs.QUOTED_NAME)
        return found

    def _header_ahead(self, source: Source, ends: Markers) -> Reading[tuple[str, str]]:
        """Return the name in a header that stands here without its opener, and the marker after.

        So a model writes two calls in one block. The name is empty if there is no such header.
        """
        text, marker = yield from source.until(ends, _LONGEST_HEADER_AHEAD)
        source.seek(source.tell() - len(text))
        if marker in ends:
            found = source.patterns.match(self.name_pattern, text)
        else:
            found = None
        return (found and found["name"]) or "", marker

    def _unquoted_key(self, call: Call, key: str, schema: Schema) -> str:
        """Take the quotes off `"room"`, unless they are part of a key that the schema names."""
        if len(key) > 2 and key[0] == key[-1] and key[0] in "\"'`" and not schema.names(key):
            call.repair(repairs.QUOTED_KEY)
            return key[1:-1]
        return key

    def close_call(self, source: PluginSource, call: PluginCall) -> Reading[None]:
        """Read the closer after a complete body, or do without it, and `complete` the call."""
        marks = self.compiled
        assert isinstance(source, Source) and isinstance(call, Call)
        if marks.call_ends:
            body_end = source.tell()
            found = yield from source.follow(marks.call_ends)
            found = found or (yield from self.skip_strays(source, call, marks.call_ends))
            if found in marks.call_ends:
                source.skip(found)
            elif found in ENDS:
                if source.pos < source.end or not self.closer_optional:
                    call.repair(repairs.NO_CALL_CLOSER)
                source.skip_rest()
            elif (yield from source.ahead(1)) in _LEFTOVER_JSON and not self.closer_optional:
                raise Malformed("expected the call's closer")
            else:
                source.seek(body_end)
                if not self.closer_optional:
                    call.pending_closers = call.pending_closers or marks.call_ends
                    call.repair(repairs.NO_CALL_CLOSER)
        call.complete()

    def skip_strays(self, source: Source, call: Call, wanted: Markers) -> Reading[str]:
        """Step over stray closers if one of `wanted`, or the end, follows. Return which."""
        mark, strays = source.tell(), []
        kept = union(wanted, self.compiled.framing)
        brackets = call.drafted or call.wait is not Wait.TURN_END
        while stray := (
            yield from next_stray_closer(source, self.compiled.own_closers, kept, brackets=brackets)
        ):
            strays.append(stray)
        if strays and (found := (yield from source.follow(wanted))):
            if not call.drifted:  # else they close its wrapper, and the repair reports them
                call.strays.append("".join(strays))
            return found
        source.seek(mark)
        return ""

    # What the engine asks beside `read_call`

    def begins_body(self, source: Source, call: Call) -> Reading[bool]:
        """Whether a call without its opener seems to begin here, as in `call:dim{`."""
        if not self.compiled.has_built_in_reader:  # it may take any text for a call
            return False
        first = yield from source.ahead(1)
        starts = [
            lead + name
            for lead in ("", *self.name_lead)
            if lead[:1] in ("", first)
            for name in call.tools.declared
            if lead or name[0] == first
        ]
        mark, size = source.tell(), 0
        while starts:
            size += 1
            text = yield from source.ahead(size)
            if len(text) < size:  # the output is over
                break
            if text in starts:
                source.skip(text)
                is_call = yield from source.match(_AFTER_A_NAME)
                source.seek(mark)
                if is_call:
                    return True
            starts = [start for start in starts if start.startswith(text) and start != text]
        return False

    def read_named(self, source: Source, call: Call, name: str) -> Reading[None]:
        """Read the arguments and the closer of a call whose name is known."""
        raise NotImplementedError

    def takes_object(self, char: str) -> bool:
        """Whether `char` begins a call written as a JSON object, in place of the usual form."""
        return False

    @property
    def body_format(self) -> "ToolParser":
        """The format of a call itself, which in a channel format is that of a message's body."""
        return self

    @cached_property
    def siblings(self) -> tuple["ToolParser", ...]:
        """They are loaded on first use, as two formats may list each other."""
        classes: list[Any] = [
            resolve_name(one) if isinstance(one, str) else one for one in self.sibling_formats
        ]
        return tuple(sibling() for sibling in classes if sibling is not type(self))

    def _compile(self) -> "CompiledFormat":
        return CompiledFormat(self)


class CompiledFormat(CompiledFraming):
    """Also says which parts of a format are callsift's own, and so need no supervision."""

    escapes_strings = False  # if so, no marker inside a string can be taken for a real one

    def __init__(self, tool: ToolParser) -> None:
        super().__init__(tool)
        steps = tool.read_call, tool.read_header, tool.close_call
        self.has_built_in_reader = all(map(is_built_in, steps))
        self.has_built_in_notation = self.has_built_in_reader and is_built_in(tool.write_arguments)
