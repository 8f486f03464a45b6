"""The rules for a turn's calls: a form, with a choice of tools in `$name`.

    <calls> <call> ( dim <sep> {arguments of dim} | ping <sep> {} ) </call> ... </calls>

Only the part from the name through the arguments is repeated for each tool.
"""

from collections.abc import Iterable, Mapping

from callsift._declare.form import Form
from callsift._declare.holes import column
from callsift._declare.shape import Shape, shape
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, quoted, repeat, row
from callsift._text.markers import is_tag
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser
from callsift.grammars._values.notations import filled

_HOLES = column("generated")


class CallsGrammar:
    """The calls that one form allows, given the expression for each tool's arguments."""

    def __init__(
        self,
        rules: Rules,
        tool: ToolParser,
        form: Form,
        arguments: Mapping[str, str],
        *,
        is_single: bool,
    ) -> None:
        self._rules, self._form, self._is_single = rules, form, is_single
        self._tool = tool
        call, self._section = shape(form.call), shape(form.section)
        self._head, self._tail = call.head, call.tail
        self._names = {name: tool.write_name(name) for name in arguments}
        self._body = Shape(("", *call.texts[1:-1], ""), call.holes)
        self._arguments = arguments
        self._opening = (self._section.head + self._head).lstrip("\n")
        marks = [one for one in tool.compiled.openers if one.strip() in self._opening]
        self.is_tagged = any(map(is_tag, marks))
        is_marked = self.is_tagged or (marks and not tool.opener_is_a_word)
        self.needs_name = call.holes[0] == "name" and not is_marked
        """Whether the opener is ordinary text, so that only a name shows a call to begin."""
        # What follows a name and shows it to be over. In JSON, that is the key of the arguments.
        after_name = self._body.texts[1]
        self.is_json = "{" in self._opening
        if self.is_json:
            self._sign = after_name
        else:
            if is_tag(after_name):
                self._sign = ""
            else:
                self._sign = after_name[:1]

    @property
    def opener(self) -> str:
        return self._opening.strip()

    def named(self, names: Iterable[str]) -> list[str]:
        """Return what shows a call to begin after an opener that is ordinary text, as `dim(`."""
        return [self._tool.write_name(name) + self._sign for name in names]

    def expression(self, prompted: str = "") -> Expression:
        """Return the section, or what is left of it after the `prompted` opener."""
        rules = self._rules
        if prompted:
            opening = self._opening.partition(prompted)[2]
        else:
            opening = self._opening
        any_call = rules.share(
            rules.unit(either(*(self._call(name, self._body) for name in self._names)))
        )
        if self.needs_name:  # one literal, so that the text before it and the call part ways there
            rest = self._body.after("name").without(self._sign)
            first = either(
                *(
                    row(self._through_name(opening, written), self._call(name, rest))
                    for name, written in self._names.items()
                )
            )
        else:
            first = row(rules.markup(opening), any_call)
        tail = rules.markup(self._tail.rstrip())
        another = row(self._between, rules.markup(self._head), any_call, tail)
        more: Expression = EMPTY
        if not self._is_single:
            more = repeat(rules.share(another))
        ending = (self._tail.removeprefix(self._tail.rstrip()) + self._section.tail).rstrip()
        return rules.share(row(first, tail, more, self._loosely(ending) if ending else EMPTY))

    def _through_name(self, opening: str, name: str) -> Expression:
        """In running text, the opener has a border after it, whether a call follows or not."""
        whole, size = opening + name + self._sign, len(opening.rstrip())
        if isinstance(self._tool, ChannelParser):
            return self._rules.markup(whole)
        return self._rules.bordered(whole[:size], whole[size:])

    @property
    def _between(self) -> Expression:
        between = self._tail.removeprefix(self._tail.rstrip()) + self._form.between
        mark = between.strip()
        if len(mark) == 1:  # a comma or a semicolon
            return either(*map(quoted, (between, mark, f"{mark} ")))
        return self._loosely(between)

    def _loosely(self, text: str) -> Expression:
        """Relatives differ in the newlines after a call. Only one with no closer needs them."""
        rest = text.lstrip("\n")
        if rest != text and not self._tail.strip():
            fewest = 1
        else:
            fewest = 0
        return row(repeat('"\\n"', fewest, max(len(text) - len(rest), 2)), self._rules.markup(rest))

    def _call(self, name: str, text: Shape) -> Expression:
        return filled(
            self._rules,
            text,
            name=quoted(self._names[name]),
            arguments=self._arguments[name],
            **_HOLES,
        )
