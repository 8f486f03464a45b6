"""What the built-in readers repair. Each is a problem's message, and has a code in a trace."""

CODES: dict[str, str] = {}
"""The code of the deviation, for each message."""


def _repair(code: str, message: str) -> str:
    CODES[message] = code
    return message


# Markers

NO_CALL_CLOSER = _repair("missing_marker", "the call's closer is missing")
NO_SECTION_OPENER = _repair("missing_marker", "the section's opener is missing")
NO_SECTION_CLOSER = _repair("missing_marker", "the section's closer is missing")
NO_KEY_OPENER = _repair("missing_marker", "a key's opener is missing")
NO_KEY_CLOSER = _repair("missing_marker", "a key's closer is missing")
NO_VALUE_CLOSER = _repair("missing_marker", "a value's closer is missing")
NO_VALUE_OPENER = _repair("missing_marker", "a value's opener is missing")
NO_HEADER = _repair("missing_marker", "the header of the call's message is missing")
NO_HEADER_END = _repair("missing_marker", "a header lacks its end marker")
REPEATED_CALL_OPENER = _repair("stray_marker", "the call's opener is repeated")
REPEATED_SECTION_OPENER = _repair("stray_marker", "the section's opener is repeated")
UNKNOWN_IN_HEADER = _repair("wrong_markup", "a header holds unknown text")
OTHER_NAME_IN_HEADER = _repair("wrong_markup", "the header names another tool than the call does")
SHARED_BLOCK = _repair("shared_block", "two calls stand in one block")
FENCED = _repair("fenced_call", "the calls stand in a code fence")

# Another format's ways

DRIFTED = _repair("other_format", "the call lacks its opener, or is written in another format")
OTHER_WRAPPER = _repair("other_format", "the call's wrapper is of another format")
PYTHON_DICT = _repair("other_format", "the call is written as a Python dict")
PYTHON_LITERAL = _repair("wrong_notation", "a value in JSON is written as in Python")
JSON_ARGUMENTS = _repair("other_format", "the arguments are written as JSON")
IN_PARENTHESES = _repair("other_format", "the arguments stand in parentheses")

# Brackets and commas

TRAILING_COMMA = _repair("punctuation", "a comma stands before a closing bracket")
NO_COMMA = _repair("punctuation", "a comma is missing")
DOUBLED_BRACES = _repair("punctuation", "the outer braces are doubled")
NO_OBJECT_END = _repair("punctuation", "the object's closing brace is missing")
NO_FINAL_BRACE = _repair("punctuation", "the final brace is missing")
NO_ARRAY_END = _repair("punctuation", "the array's closing bracket is missing")
NO_LIST_END = _repair("punctuation", "the list's closing bracket is missing")
NO_LIST = _repair("punctuation", "the list's brackets are missing")

# Quotes and escapes

QUOTED_NAME = _repair("quoting", "the name stands in quotes")
MARKDOWN_KEY = _repair("quoting", "a key has Markdown's escape before an underscore")
QUOTED_KEY = _repair("quoting", "a key stands in quotes")
KEY_IN_ORDINARY_QUOTES = _repair("quoting", "a key stands in ordinary quotes")
STRING_IN_ORDINARY_QUOTES = _repair("quoting", "a string stands in ordinary quotes")
NO_DELIMITERS = _repair("quoting", "a string has no delimiters")
UNESCAPED_QUOTE = _repair("quoting", "a string holds an unescaped quote")
RAW_CONTROL = _repair("quoting", "a JSON string holds a raw control character")
INVALID_ESCAPE = _repair(
    "quoting", "a JSON string holds an invalid escape, whose backslash is kept"
)
ENCODED_ARGUMENTS = _repair("encoded_arguments", "the arguments are encoded as a JSON string")

# The parts of a call

NO_NAME = _repair("wrong_key", "the name is missing, and only one tool is declared")
NO_ARGUMENTS = _repair("wrong_key", "the arguments are missing")
NULL_ARGUMENTS = _repair("wrong_key", "the arguments are null")
OTHER_KEY = _repair("wrong_key", "a key beside the name and the arguments is ignored")
NO_VALUE = _repair("wrong_key", "a key without a value is left out")
REPEATED_KEY = _repair("repeated_key", "an argument is given twice; JSON readers keep the last")

# Values that hold markup

CLOSER_IN_BODY = _repair("marker_in_value", "the body holds the call's closer")
ENDING_IN_VALUE = _repair("marker_in_value", "a value holds the tags that end a call")
FORBIDDEN_KEY = _repair("marker_in_value", "a key that the schema forbids is taken for an argument")
