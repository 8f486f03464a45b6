"""What a rule reports."""

from dataclasses import dataclass, field


@dataclass(frozen=True, order=True, slots=True)
class Edit:
    """New text for the source between two places. Each is a line from 1 and a character from 0."""

    start: tuple[int, int]
    end: tuple[int, int]
    text: str


@dataclass(frozen=True, order=True, slots=True)
class Finding:
    path: str
    line: int
    column: int
    code: str
    message: str
    fix: Edit | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.code} {self.message}"
