import callsift
from tests.support import ROOT


def test_every_name_of_the_hosts_is_covered_or_listed_as_missing():
    from sglang.srt.function_call.function_call_parser import FunctionCallParser
    from sglang.srt.parser.reasoning_parser import ReasoningParser
    from vllm.reasoning import ReasoningParserManager
    from vllm.tool_parsers import ToolParserManager

    missing = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8").partition("## Missing")[2]
    for ours, *theirs in (
        (
            callsift.available(),
            ToolParserManager.list_registered(),
            FunctionCallParser.ToolCallParserEnum,
        ),
        (
            callsift.available_reasoning(),
            ReasoningParserManager.list_registered(),
            ReasoningParser.DetectorMap,
        ),
    ):
        names = {name for table in theirs for name in table if not name.startswith("callsift_")}
        assert len(names & set(ours)) >= 0.9 * len(names)
        assert [name for name in names - set(ours) if f"`{name}`" not in missing] == []
