"""What every parser declaration shares: a name, a frozen vocab, and attributes that are checked."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, ClassVar, NoReturn

import regex

from callsift._declare.derive import Derived, PatternText, marker
from callsift._declare.fields import (
    Marker,
    Strings,
    annotations_of,
    checked,
    listed,
    marker_attributes,
)
from callsift._declare.form import AROUND_CONTENT, Form, rewrite
from callsift._declare.inherit import apply_derived, respell
from callsift._declare.shape import literal, shape
from callsift._frozen import Frozen
from callsift._text.markers import Markers, markers
from callsift._text.patterns import trust_if_built_in, trusted_patterns
from callsift._vocab import Vocab

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
# Added since the first release, so a plugin may have an attribute of its own with a similar name.
_LATER_ATTRIBUTES = frozenset(
    {
        "body_end",
        "body_key",
        "form",
        "header_tokens",
        "inline_tags",
        "json_values",
        "key_closer",
        "list_keys",
        "label_keys",
        "name_lead",
        "named_closer",
        "other_forms",
        "reasons_unasked",
        "result_starts",
        "sibling_formats",
        "string_arguments",
        "turn_tokens",
        "wrapper_keys",
        "writes_fences",
    }
)


def _forms_only(value: object) -> object:
    if not (isinstance(value, tuple) and all(isinstance(form, Form) for form in value)):
        raise ValueError("must be a tuple of Forms")
    return value


class _FreezeOnceMade(type):
    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        instance = super().__call__(*arguments, **keywords)
        instance._frozen = True
        return instance


class Declaration(Frozen, metaclass=_FreezeOnceMade):
    """A format, described by class attributes. A class without a `name` is only a base."""

    name: str = ""
    aliases: Strings = ()
    form: Form | None = None
    """What the model writes. The markers that follow from it need no mention."""
    other_forms: Annotated[tuple[Form, ...], _forms_only] = ()
    """What the family's other models write, which the attributes must accept. One is written in
    place of `form` if the vocabulary has all its tokens, and lacks some of `form`'s."""
    required_tokens: Strings = ()
    """Tokens without which a vocabulary cannot be this format's."""
    usual_tokens: Strings = ()
    """Markers that the family has as single tokens, as `<|...|>` is without saying."""
    stop_tokens: Marker = ()
    """Ends of the turn. One that ends the output is dropped."""
    turn_tokens: Strings = ()
    """What else the template puts between turns. In a prompt, no reasoning is open after one."""
    content_wrappers: Marker = ()
    """Tags around the answer. They are dropped, with the newlines beside them."""
    inline_tags: Marker = ()
    """Tags inside the answer, such as citations. Each is dropped, through its `>`."""

    vocab: Mapping[str, int]
    _frozen = False
    # `form` may be an older plugin's attribute of the same name, so the engine goes by these.
    _form: ClassVar[Form | None] = None
    _derived: ClassVar[Derived] = {}
    _states_form = False

    def __init__(self, vocab: Vocab | None = None) -> None:
        self.vocab = Vocab({}) if vocab is None else vocab
        missing = [token for token in self.required_tokens if token not in self.vocab]
        if missing and vocab is not None:
            raise ValueError(
                f"the parser {self.name!r} needs the token {missing[0]!r}, which is not in the "
                "vocabulary; check that the parser and the tokenizer belong to the same model"
            )

    def __setattr__(self, name: str, value: object) -> None:
        (super() if self._frozen else super(Frozen, self)).__setattr__(name, value)

    def __init_subclass__(cls) -> None:
        own = dict(vars(cls))
        cls.name, cls.aliases = own.get("name", ""), own.get("aliases", ())  # never inherited
        annotations = annotations_of(cls)
        cls._states_form = isinstance(cls.form, Form) and cls.form is not cls._form
        known = annotations.keys() - (() if cls._states_form else _LATER_ATTRIBUTES)
        for attribute, value in own.items():
            try:
                if attribute in annotations:
                    setattr(cls, attribute, checked(value, annotations[attribute]))
                elif attribute[0] != "_" and isinstance(value, str | tuple | bool | regex.Pattern):
                    _refuse_misspelling(attribute, known)
            except ValueError as error:
                cls._refuse(attribute, f"{error} (it is {value!r})")
            if isinstance(value, regex.Pattern):
                trust_if_built_in(value, cls)
        for attribute, names in ("name", [cls.name]), ("aliases", cls.aliases):
            if attribute in own and not all(
                isinstance(n, str) and _NAME.fullmatch(n) for n in names
            ):
                cls._refuse(attribute, "must be made of letters, digits, '_', '.' and '-'")
        inherited = cls._form
        cls._settle_form(own)
        if cls._form is not inherited:  # the parent's other forms have the parent's markers
            cls.other_forms = own.get("other_forms", ())
        if cls.name:
            cls._check_complete()

    @classmethod
    def _settle_form(cls, stated: Mapping[str, Any]) -> None:
        if cls._states_form and cls.form:
            try:
                derived = cls._derive(cls.form)
            except ValueError as error:
                cls._refuse("form", str(error))
            apply_derived(cls, stated, derived, cls._derived)
            cls._form, cls._derived = cls.form, derived
        elif cls._form and (form := respell(cls, cls._form, cls._derived)) != cls._form:
            cls._form = form
            if isinstance(cls.form, Form):
                cls.form = form
            with suppress(ValueError):  # it still reads by its attributes
                cls._derived = cls._derive(form)

    @classmethod
    def _derive(cls, form: Form) -> Derived:
        """Return the attributes that follow from a form, or raise `ValueError`."""
        around = (text for field in AROUND_CONTENT for text in shape(getattr(form, field)).texts)
        return {"content_wrappers": tuple(dict.fromkeys(m for one in around for m in marker(one)))}

    def _forms(self) -> Iterator[Form]:
        """Yield the forms, and for a class that states none, guesses to be tried in turn."""
        if self._form:
            yield from (self._form, *self.other_forms)
        if not self._states_form:
            yield from self._plain_forms()

    def _as_spelled(self, form: Form) -> Form:
        """Return the form with each marker as the vocabulary spells it."""
        written = {m: each[0] for m in self._declared_markers() if (each := self.spellings(m))}
        if all(marker == spelling for marker, spelling in written.items()):
            return form
        any_marker = re.compile("|".join(map(re.escape, sorted(written, key=len, reverse=True))))
        return rewrite(form, lambda text: any_marker.sub(lambda found: written[found[0]], text))

    def _plain_forms(self) -> Iterator[Form]:
        """Yield the simplest forms that can be made of this class's attributes."""
        return iter(())

    def _first(self, attribute: str) -> str:
        """Return a marker's first spelling as text for a form, or nothing if it is unset."""
        return literal("".join(listed(getattr(self, attribute))[:1]))

    def _has_familiar_pattern(self, attribute: str) -> bool:
        """Whether a pattern is built in or follows from the form, unlike one of a plugin's own."""
        pattern, derived = getattr(self, attribute), self._derived.get(attribute)
        return pattern in trusted_patterns or derived == PatternText(pattern.pattern)

    @classmethod
    def _check_complete(cls) -> None:
        """Refuse a named declaration that lacks something."""

    @classmethod
    def _require(cls, *attributes: str) -> None:
        for attribute in attributes:
            if not getattr(cls, attribute, None):
                cls._refuse(attribute, "must be set")

    @classmethod
    def _refuse(cls, attribute: str, reason: str) -> NoReturn:
        raise TypeError(f"{cls.__name__}.{attribute} {reason}") from None

    def spellings(self, marker: str) -> tuple[str, ...]:
        """Return the ways in which this vocabulary spells a marker, the written one first."""
        return (marker,)

    def markers(self, *declared: str | tuple[str, ...]) -> Markers:
        """Compile declared markers into one set. Keep the result in a `cached_property`."""
        return markers(*self._spell(*declared))

    def _spell(self, *declared: str | tuple[str, ...]) -> tuple[str, ...]:
        return tuple(s for one in declared for m in listed(one) for s in self.spellings(m))

    def _declared_markers(self) -> tuple[str, ...]:
        attributes = marker_attributes(type(self))
        return tuple(one for attribute in attributes for one in listed(getattr(self, attribute)))

    def _every_marker(self) -> Iterator[str]:
        return iter(self._spell(self._declared_markers()))

    @cached_property
    def _answer_openers(self) -> tuple[str, ...]:
        """The first of a pair of wrappers that the form puts around an answer, and no call."""
        answer = shape(self._form.answer if self._form else "")
        return self._spell(marker(answer.head)) if answer.holes and answer.tail.strip() else ()

    @cached_property
    def _stop_tokens(self) -> tuple[str, ...]:
        return self._spell(self.stop_tokens)


def _refuse_misspelling(attribute: str, known: set[str]) -> None:
    from difflib import get_close_matches

    if close := get_close_matches(attribute, known, n=1, cutoff=0.88):
        raise ValueError(f"is not an attribute of this grammar; did you mean {close[0]!r}?")
