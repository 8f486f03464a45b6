"""The text around calls: any text in which the parser would find no call and no stray marker.

So where a model writes an opener, the only way to go on is the rule for a call. Where the opener is
ordinary text, as `[` is, that must wait until a tool's name has followed: `[1]` and `[dimmer]` are
text, and only `[dim(` is not.
"""

from collections.abc import Collection

from callsift._constrain.calls import CallsGrammar
from callsift._ebnf.characters import EVERY, among, one_of, without
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, optional, quoted, repeat, row
from callsift._ebnf.strings import near_marker, unfinished, unlike
from callsift._engine.layout import Layout
from callsift._text.markers import is_tag
from callsift.grammars._base import ToolParser
from callsift.grammars._objects import ObjectReader

_SPACE = " \t\r\n"
_SOME_SPACE = repeat(one_of(among(_SPACE)))


class TextGrammar:
    """The rules for content in a turn of running text."""

    def __init__(
        self,
        rules: Rules,
        layout: Layout,
        calls: list[CallsGrammar],
        wrappers: Collection[str],
        declared: Collection[str],
    ) -> None:
        """`declared` has all the tools' names, as the parser also takes one that is not allowed."""
        self._rules, self._tool = rules, layout.formats[0]
        self._markers = _markers(layout, calls, wrappers) - {*wrappers, *layout.stop_tokens}
        # No call counts after a stop token that also begins a result.
        self._markers |= layout.stop_tokens & layout.openers.result_starts
        plain: Expression = rules.free_text(self._markers)
        unmarked = next((one for one in calls if one.needs_name), None)
        if unmarked and unmarked.is_json and rules.border != EMPTY:
            # The same text, with a border after each opener, just as a call has one there.
            part = rules.free_text({unmarked.opener, *self._markers})
            plain = rules.share(row(part, repeat(row(rules.bordered(unmarked.opener, ""), part))))
        self.any = self.before_calls = plain
        if unmarked:
            self.as_tokens = None
        else:
            self.as_tokens = rules.free_tokens(self._markers)
        """Either of those, for a place where nothing but content can come."""
        if unmarked and unmarked.is_json:
            # The call must not become part of a bracket before it. The last character is written
            # apart for that, so it must not be one that could finish a marker.
            barred = among({*"{[\"'", *_SPACE, *(marker[-1] for marker in self._markers)})
            last = either(row(one_of(without(EVERY, barred)), '":"?'), *map(rules.markup, wrappers))
            self.before_calls = row(optional(row(plain, last)), _SOME_SPACE)
        elif unmarked and unmarked.opener:
            self._follow_names(unmarked.opener, unmarked.named(declared))

    def _follow_names(self, opener: str, names: list[str]) -> None:
        """Allow the opener only before what comes to differ from every name."""
        rules = self._rules
        plain = rules.free_text({opener, *self._markers})
        longer = [one.removeprefix(opener) for one in self._markers if one.startswith(opener)]
        others = [one for one in self._markers if one[0] != opener[0]]
        barred = among({opener[0], *(one[0] for one in others)})
        words, begins = [*names, *longer, *_SPACE], row(quoted(opener), rules.border, _SOME_SPACE)
        differs = unlike(
            rules, words, barred, plain, rules.share(near_marker(rules, others, plain, opener[0]))
        )
        broken_off = row(begins, unfinished(rules, words))  # by the next opener, as in `[di[1]`
        no_call = rules.share(row(repeat(broken_off), begins, differs))
        self.any = self.before_calls = rules.share(row(plain, repeat(no_call)))

    @property
    def unquoted_line(self) -> Expression:
        return unquoted_line(self._rules, self._markers)

    def after_calls(self, text: Expression) -> Expression:
        """Return whitespace, and perhaps `text` after it."""
        return self._rules.share(either(_SOME_SPACE, self.words_after_calls(text)))

    def words_after_calls(self, text: Expression) -> Expression:
        """Return `text`, begun so that it cannot be taken for more of the call, as `}` could."""
        tool = self._tool
        is_closed = bool(tool.section_end or (tool.call_end and not tool.closer_optional))
        firsts = {
            marker[0]
            for marker in (*self._markers, *tool.compiled.openers, *tool.compiled.own_closers)
        }
        barred = among({*_SPACE, *"}]", *("" if is_closed else ',;{[("'), *firsts})
        return row(_SOME_SPACE, one_of(without(EVERY, barred)), text)


def unquoted_line(rules: Rules, markers: Collection[str]) -> Expression:
    """Return the start of a line on which a call is no quotation, as it is after `>` or `- >`."""
    barred = among({*_SPACE, *">|", *(marker[0] for marker in markers)})
    rest = rules.free_text({*markers, "\n", " >"})
    return optional(row(one_of(without(EVERY, barred)), rest))


def _markers(layout: Layout, calls: list[CallsGrammar], wrappers: Collection[str]) -> set[str]:
    (tool, *siblings), style = layout.formats, layout.reasoning
    markers = {one for one in tool.compiled.openers if is_tag(one) or not tool.opener_is_a_word}
    in_headers = (one for one in tool.compiled.header_tokens if one not in "\n".join(wrappers))
    markers |= set(filter(is_tag, (*tool.compiled.own_closers, *in_headers)))
    markers |= set(
        filter(is_tag, (one for sibling in siblings for one in _written_openers(sibling)))
    )
    if style:
        markers |= {*style.compiled.starts, *style.compiled.ends}
    if isinstance(tool, ObjectReader) and any(one.needs_name and one.is_json for one in calls):
        # Whatever its spacing and its order, a JSON call without a marker has this key.
        marks = "\"'" if tool.python_dicts else '"'
        markers |= {f"{key}{mark}:" for key in tool.argument_keys for mark in marks}
    return markers


def _written_openers(tool: ToolParser) -> tuple[str, ...]:
    return tool.spell_all(tool.section_start)[:1] + tool.spell_all(tool.call_start)[:1]
