"""What a decoding grammar allows in each notation but JSON, as the readers beside it read that."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from callsift._declare.form import Form
from callsift._declare.shape import Shape, shape
from callsift._ebnf.keys import bare_key
from callsift._ebnf.notation import Notation, Setting
from callsift._ebnf.rules import Expression, Rules, either, quoted, row
from callsift._ebnf.strings import raw_string
from callsift._schema.branches import EVERY_KIND, Branch, Kinds, SchemaSet
from callsift._text.json_text import quote
from callsift.grammars._values.writing import in_quotes


def filled(rules: Rules, text: Shape, **holes: Expression) -> Expression:
    """Return the expression for one text of a form, with an expression in each hole."""
    parts: list[Expression] = [rules.markup(text.head)]
    for hole, after in zip(text.holes, text.texts[1:], strict=True):
        parts += holes[hole], rules.markup(after)
    return row(*parts)


class Python(Notation):
    """Python's literals. The reader takes JSON's words too, and templates mix the two."""

    def word(self, value: bool | None) -> Expression:
        return either(quoted(repr(value)), super().word(value))

    def text(self, value: str) -> Expression:
        spellings = (quote(value), repr(value), in_quotes("'", value))
        return either(*(quoted(one) for one in spellings if _can_encode(one)))

    def string(self, branch: Branch, beside: Kinds) -> Expression:
        return either(
            *(replace(self._quoting, mark=mark, is_python=True).string(branch) for mark in "\"'")
        )


class PrintedPython(Python):
    """Python as it prints itself. The reader takes this for JSON as long as it can, and what it
    has sent by then must be what it would have made of the Python."""

    def __init__(self, setting: Setting, avoided: Collection[str] = ()) -> None:
        super().__init__(setting, avoided)
        self.comma, self.colon = '", "', '": "'


class BareKeys(Notation):
    """A notation whose keys have no quotes."""

    def key(self, key: str) -> Expression:
        if not self.setting.holds_key(key):
            return None
        return quoted(key)

    def other_key(self, names: Branch, listed: list[str]) -> Expression:
        return bare_key(self.rules, names, listed)


class Unenclosed(BareKeys):
    """A notation of arguments that have no braces around them."""

    def arguments(self, schema_set: SchemaSet) -> Expression:
        return either(*(self.members(b) for b in schema_set.branches() if "object" in b.kinds))


class Keywords(Unenclosed):
    """`room="den", pct=40`"""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._values = Python(setting)

    def member(self, key: Expression, schema_set: SchemaSet, name: str) -> Expression:
        return row(key, '"="', self._values.value(schema_set))


class Gemma(BareKeys):
    """`{pct:40,room:<escape>den<escape>}`"""

    def __init__(self, setting: Setting, form: Form, markers: Collection[str]) -> None:
        super().__init__(setting)
        self._string, self._markers = shape(form.string), markers

    def text(self, value: str) -> Expression:
        return filled(self.rules, self._string, value=raw_text(value, self._markers))

    def string(self, branch: Branch, beside: Kinds) -> Expression:
        return filled(self.rules, self._string, value=raw_string(self.rules, branch, self._markers))


class Raw(Unenclosed):
    """Raw values in the form's `argument`, with JSON or Python inside arrays and objects."""

    def __init__(
        self,
        setting: Setting,
        form: Form,
        markers: Collection[str],
        *,
        python: bool = False,
        escape: Callable[[str], str] = str,
    ) -> None:
        super().__init__(setting)
        self._argument, self._verbatim = shape(form.argument or "$value"), shape(form.string)
        self._markers, self._python, self._escape = markers, python, escape
        inside = PrintedPython if form.values == "python" else Notation
        # Where a string is allowed too, the reader finds a container's end by its tags alone.
        self._inside, self._inside_or_string = inside(setting), inside(setting, markers)
        self._states_types = not {"type", "is_string"}.isdisjoint(self._argument.holes)
        self.comma = self.rules.markup(form.between_arguments)

    def key(self, key: str) -> Expression:
        if not self.setting.holds_key(key):
            return None
        return quoted(self._escape(key))

    def member(self, key: Expression, schema_set: SchemaSet, name: str) -> Expression:
        typed = self.typed(schema_set)
        if not self._states_types:
            return self.in_tags(key, self.rules.share(either(*(text for _, text in typed))))
        by_type: dict[str, list[Expression]] = {}
        for kind, text in typed:
            is_stated = kind == "string" or "type" in self._argument.holes
            if is_stated:
                stated = kind.replace("integer", "number")
            else:
                stated = ""
            by_type.setdefault(stated, []).append(text)
        values = {kind: self.rules.share(either(*texts)) for kind, texts in by_type.items()}
        return either(*(self.in_tags(key, value, kind) for kind, value in values.items()))

    def in_tags(self, key: Expression, value: Expression, kind: str = "") -> Expression:
        is_string = '"true"' if kind == "string" else '"false"'
        holes = {"key": key, "value": value, "type": quoted(kind), "is_string": is_string}
        return filled(self.rules, self._argument, **holes)

    def typed(self, schema_set: SchemaSet) -> list[tuple[str, Expression]]:
        if not (schema_set.schemas or self._states_types or self.needs_schema):
            return [("string", self.string(Branch([]), EVERY_KIND))]  # any text is a value
        return super().typed(schema_set)

    def word(self, value: bool | None) -> Expression:
        return either(super().word(value), quoted(repr(value)) if self._python else None)

    def text(self, value: str) -> Expression:
        if self._verbatim.holes:
            verbatim = filled(
                self.rules, self._verbatim, value=raw_text(value, [self._verbatim.tail])
            )
        else:
            verbatim = None
        return either(raw_text(value, self._markers), verbatim)

    def string(self, branch: Branch, beside: Kinds) -> Expression:
        # Where a list is allowed too, a string that looks like one would be read as one.
        openers = ("[" if "array" in beside else "") + ("{" if "object" in beside else "")
        is_ambiguous = openers and beside != EVERY_KIND and not self._states_types
        plain = raw_string(
            self.rules, branch, self._markers, f"{openers}\n" if is_ambiguous else ""
        )
        if not self._verbatim.holes:
            return plain
        inside = raw_string(self.rules, branch, [self._verbatim.tail])
        return either(plain, filled(self.rules, self._verbatim, value=inside))

    def container(self, kind: str, branch: Branch, beside: Kinds) -> Expression:
        is_guessed = "string" in beside and not self._states_types
        return (self._inside_or_string if is_guessed else self._inside).container(
            kind, branch, beside
        )


class Tagged(Raw):
    """JSON values in the form's `argument`, strings too."""

    def typed(self, schema_set: SchemaSet) -> list[tuple[str, Expression]]:
        return self._inside.typed(schema_set)


class Elements(Raw):
    """`<steps><item>1</item></steps>`. Only the schema tells what an element is."""

    needs_schema = True

    def __init__(
        self,
        setting: Setting,
        form: Form,
        tag_starts: Collection[str],
        item: str,
        *,
        is_plain: bool,
    ) -> None:
        super().__init__(setting, form, tag_starts)
        self._item, self._is_plain = quoted(item), is_plain
        framing = f"{shape(form.call).tail} {shape(form.section).tail}"
        self._taken = re.findall(r"/([\w.-]+)", framing)  # the names of the call's own elements

    def other_key(self, names: Branch, listed: list[str]) -> Expression:
        return super().other_key(names, listed + self._taken)

    def member(self, key: Expression, schema_set: SchemaSet, name: str) -> Expression:
        branches = schema_set.branches()
        if self._is_plain and name and [b.kinds for b in branches] == [{"string"}]:
            # Only its own tags can end a string, so it may hold any other markup.
            own_tags = [
                tag.strip() for tag in self._argument.fill(key=name, value="\0").split("\0")
            ]
            if branches[0].values is None:
                return self.in_tags(key, raw_string(self.rules, branches[0], own_tags))
        return self.in_tags(key, self.value(schema_set))

    def in_tags(self, key: Expression, value: Expression, kind: str = "") -> Expression:
        """No bracket sets a container apart from a string."""
        return super().in_tags(key, row(self.rules.border, value), kind)

    def item(self, schema_set: SchemaSet) -> Expression:
        return self.in_tags(self._item, self.value(schema_set))

    def container(self, kind: str, branch: Branch, beside: Kinds) -> Expression:
        if kind == "array":
            return self.items(branch)
        return self.members(branch)


class RawBody(Raw):
    """The raw text of a tool's one argument, or a JSON object of them all."""

    needs_schema = True

    def __init__(
        self, setting: Setting, markers: Collection[str], key: str, *, has_an_end: bool
    ) -> None:
        super().__init__(setting, Form(), markers)
        self._key, self.has_an_end = key, has_an_end

    def arguments(self, schema_set: SchemaSet) -> Expression:
        choices = [None if self._key else self._inside.arguments(schema_set)]
        for branch in schema_set.branches():
            if self._key:
                keys = [self._key]
            elif len(branch.keys) == 1:
                keys = branch.keys
            else:
                keys = branch.required
            if len(keys) == 1 and set(branch.required) <= set(keys):
                typed = self.typed(branch.member(keys[0]))
                choices += [text for kind, text in typed if self._key or kind != "object"]
        return either(*choices)

    def string(self, branch: Branch, beside: Kinds) -> Expression:
        if self._key:
            return super().string(branch, beside)
        not_first = "{ \t\r\n" + ("[" if "array" in beside else "")
        return raw_string(self.rules, branch, self._markers, not_first)


def raw_text(value: str, markers: Collection[str]) -> Expression:
    """Return the expression for one raw string, if a format with these markers can hold it."""
    is_possible = _can_encode(value) and not any(marker in value for marker in markers)
    if not is_possible:
        return None
    return quoted(value)


def _can_encode(text: str) -> bool:
    return not any("\ud800" <= char <= "\udfff" for char in text)
