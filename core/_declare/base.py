"""What every parser declaration shares: a name, a frozen vocab, and attributes that are checked."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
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
from callsift._text.trust import is_built_in, trust_if_built_in, trusted_patterns
from callsift._vocab import Vocab

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")

# Through these the engine talks to a declaration, so a plugin's own member would mislead it.
_TAKEN_NAMES = frozenset(
    {"compiled", "states_form", "candidate_forms", "has_familiar_pattern", "spell_all"}
    | {"begins_body", "match_header", "read_named", "skip_strays", "takes_object"}
    | {"body_format", "siblings", "notation_for", "plain_arguments_for", "write_name"}
)


def _form_or_none(value: object) -> object:
    if not (value is None or isinstance(value, Form)):
        raise ValueError("must be a Form")
    return value


def _forms_only(value: object) -> object:
    if not (isinstance(value, tuple) and all(isinstance(form, Form) for form in value)):
        raise ValueError("must be a tuple of Forms")
    return value


class _CompileOnceMade(type):
    """A plugin's `__init__` may set attributes. After that, nothing can."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        instance = super().__call__(*arguments, **keywords)
        instance.compiled = instance._compile()  # noqa: SLF001
        return instance


class Declaration(Frozen, metaclass=_CompileOnceMade):
    """A format, described by class attributes. A class without a `name` is only a base."""

    name: str = ""
    aliases: Strings = ()
    form: Annotated[Form | None, _form_or_none] = None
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
    compiled: "CompiledDeclaration"
    """What the engine goes by. It is no part of the interface for plugins."""

    states_form: ClassVar[bool] = False  # itself, and has not only inherited one
    _settled_form: ClassVar[Form | None] = None  # from which `_derived` follows
    _derived: ClassVar[Derived] = {}

    def __init__(self, vocab: Vocab | None = None) -> None:
        self.vocab = Vocab({}) if vocab is None else vocab
        missing = [token for token in self.required_tokens if token not in self.vocab]
        if missing and vocab is not None:
            raise ValueError(
                f"the parser {self.name!r} needs the token {missing[0]!r}, which is not in the "
                "vocabulary; check that the parser and the tokenizer belong to the same model"
            )

    def __setattr__(self, name: str, value: object) -> None:
        if "compiled" in vars(self):
            super().__setattr__(name, value)
        object.__setattr__(self, name, value)

    def __init_subclass__(cls) -> None:
        own = dict(vars(cls))
        cls.name, cls.aliases = own.get("name", ""), own.get("aliases", ())  # never inherited
        cls._check_attributes(own)
        inherited = cls._settled_form
        cls._settle_form(own)
        if cls.form is not inherited:  # the parent's other forms have the parent's markers
            cls.other_forms = own.get("other_forms", ())
        if cls.name:
            cls._check_complete()

    @classmethod
    def _check_attributes(cls, stated: Mapping[str, Any]) -> None:
        annotations = annotations_of(cls)
        for attribute, value in stated.items():
            if attribute in _TAKEN_NAMES and not is_built_in(cls):
                cls._refuse(attribute, "is a name that callsift uses; give yours another")
            try:
                if attribute in annotations:
                    setattr(cls, attribute, checked(value, annotations[attribute]))
                elif attribute[0] != "_" and isinstance(value, str | tuple | bool | regex.Pattern):
                    _refuse_misspelling(attribute, annotations)
            except ValueError as error:
                cls._refuse(attribute, f"{error} (it is {value!r})")
            if isinstance(value, regex.Pattern):
                trust_if_built_in(value, cls)
        for attribute, names in ("name", [cls.name]), ("aliases", cls.aliases):
            if attribute in stated and not all(map(_is_name, names)):
                cls._refuse(attribute, "must be made of letters, digits, '_', '.' and '-'")

    @classmethod
    def _settle_form(cls, stated: Mapping[str, Any]) -> None:
        cls.states_form = cls.form is not None and cls.form is not cls._settled_form
        if cls.form and cls.states_form:
            try:
                derived = cls._derive(cls.form)
            except ValueError as error:
                cls._refuse("form", str(error))
            apply_derived(cls, stated, derived, cls._derived)
            cls.form = cls._settled_form = cls.form  # which a mixin may have given
            cls._derived = derived
        elif cls.form:
            respelled = respell(cls, cls.form, cls._derived)
            if respelled != cls.form:
                cls.form = cls._settled_form = respelled
                with suppress(ValueError):  # it still reads by its attributes
                    cls._derived = cls._derive(respelled)

    @classmethod
    def _derive(cls, form: Form) -> Derived:
        """Return the attributes that follow from a form, or raise `ValueError`."""
        around = (text for field in AROUND_CONTENT for text in shape(getattr(form, field)).texts)
        return {"content_wrappers": tuple(dict.fromkeys(m for one in around for m in marker(one)))}

    def _compile(self) -> "CompiledDeclaration":
        return CompiledDeclaration(self)

    def candidate_forms(self) -> Iterator[Form]:
        """Yield the forms, and for a class that states none, guesses to be tried in turn."""
        if self.form:
            yield from (self.form, *self.other_forms)
        if not self.states_form:
            yield from self._plain_forms()

    def _plain_forms(self) -> Iterator[Form]:
        """Yield the simplest forms that can be made of this class's attributes."""
        return iter(())

    def _first(self, attribute: str) -> str:
        """Return a marker's first spelling as text for a form, or nothing if it is unset."""
        return literal("".join(listed(getattr(self, attribute))[:1]))

    def has_familiar_pattern(self, attribute: str) -> bool:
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
        return markers(*self.spell_all(*declared))

    def spell_all(self, *declared: str | tuple[str, ...]) -> tuple[str, ...]:
        """Like `markers`, but in order, with each marker's written spelling first."""
        listed_markers = (one for each in declared for one in listed(each))
        return tuple(spelling for one in listed_markers for spelling in self.spellings(one))


class CompiledDeclaration:
    """A declaration's markers and forms as one vocabulary spells them. It is built once, at load.

    Each kind of declaration has a subclass, with the sets of markers that its readers search for.
    """

    def __init__(self, declared: Declaration) -> None:
        attributes = marker_attributes(type(declared))
        own = [one for attribute in attributes for one in listed(getattr(declared, attribute))]
        self.every_marker = declared.spell_all(*own)
        self.stop_tokens = declared.spell_all(declared.stop_tokens)
        self.turn_boundaries = declared.spell_all(declared.stop_tokens, declared.turn_tokens)
        self.wrappers = declared.spell_all(declared.content_wrappers)
        self.inline_tags = declared.spell_all(declared.inline_tags)
        self.answer_openers = declared.spell_all(_answer_opener(declared.form))
        """The first of a pair of wrappers that the form puts around an answer, and no call."""

        self._written = {one: each[0] for one in own if (each := declared.spellings(one))}
        if declared.form:
            count = 1 + len(declared.other_forms)
        else:
            count = 0
        self.forms_as_declared = tuple(islice(declared.candidate_forms(), count))
        self.forms = tuple(map(self.as_spelled, self.forms_as_declared))
        """The form and the family's other forms, without any guesses."""

    def as_spelled(self, form: Form) -> Form:
        """Return a form with each marker as the vocabulary spells it."""
        written = self._written
        if all(one == spelling for one, spelling in written.items()):
            return form
        any_marker = re.compile("|".join(map(re.escape, sorted(written, key=len, reverse=True))))
        return rewrite(form, lambda text: any_marker.sub(lambda found: written[found[0]], text))


def _answer_opener(form: Form | None) -> tuple[str, ...]:
    if form is None or not shape(form.answer).tail.strip():
        return ()
    return marker(shape(form.answer).head)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def _refuse_misspelling(attribute: str, known: Iterable[str]) -> None:
    from difflib import get_close_matches

    close = get_close_matches(attribute, known, n=1, cutoff=0.88)
    if close:
        raise ValueError(f"is not an attribute of this grammar; did you mean {close[0]!r}?")
