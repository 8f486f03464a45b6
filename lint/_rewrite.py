"""Applying the findings' fixes to files, or showing them as a diff."""

import difflib
import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from callsift.lint._finding import Edit, Finding

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # `str.splitlines` knows more ends than Python


@dataclass(frozen=True)
class Rewrite:
    """A file before and after its fixes. Its encoding and its line ends stay as they are."""

    path: str
    encoding: str
    old: list[str]
    new: list[str]
    count: int

    def save(self) -> None:
        Path(self.path).write_bytes("".join(self.new).encode(self.encoding))

    def diff(self) -> Iterator[str]:
        mark = "\ufeff" if self.encoding == "utf-8-sig" else ""
        old, new = ([mark + lines[0], *lines[1:]] for lines in (self.old, self.new))
        for line in difflib.unified_diff(old, new, self.path, self.path):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def rewrites(findings: Iterable[Finding]) -> Iterator[Rewrite]:
    edits: defaultdict[str, list[Edit]] = defaultdict(list)
    for finding in findings:
        if finding.fix:
            edits[finding.path].append(finding.fix)
    for path, in_file in edits.items():
        data = Path(path).read_bytes()
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        old = _LINE.findall(data.decode(encoding))
        new = list(old)
        for edit in sorted(in_file, reverse=True):  # so that no edit moves the next one's place
            (first, start), (last, end) = edit.start, edit.end
            new[first - 1 : last] = [new[first - 1][:start] + edit.text + new[last - 1][end:]]
        yield Rewrite(path, encoding, old, new, len(in_file))
