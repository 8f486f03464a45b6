import copy
import pickle
from functools import partial

import datasets
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import parse_response

import callsift
from callsift.testing import forbid_tokenizers
from callsift.trainers.trl import format_reward, use_callsift
from tests.support import GRANITE, SMOL, tool, written

CALL = written("hermes", "dim", {"pct": 40})
TOOLS = [tool("dim", pct="integer")]


def rollout(tokenizer, text):
    return [*tokenizer.encode(text), tokenizer.eos_token_id]


def test_a_real_step_runs_a_tool_and_rewards_the_format(tokenizer, tmp_path):
    asked, rewarded = [], []

    def get_weather(city: str) -> str:
        """Get the current weather in a city.

        Args:
            city: The name of the city.
        """
        asked.append(city)
        return "Sunny"

    def reward(completions, **others):
        rewarded.extend(zip(completions, given := format_reward(completions), strict=True))
        return given

    question = [{"role": "user", "content": "What is the weather in Paris?"}]
    settings = GRPOConfig(
        tmp_path,
        max_steps=1,
        per_device_train_batch_size=2,
        num_generations=2,
        max_completion_length=96,
        top_k=1,
        optim="sgd",
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    trainer = GRPOTrainer(
        AutoModelForCausalLM.from_pretrained(GRANITE, dtype=torch.float32),
        reward_funcs=[reward],
        args=settings,
        train_dataset=datasets.Dataset.from_list([{"prompt": question}]),
        processing_class=use_callsift(tokenizer),
        tools=[get_weather],
    )
    assert trainer.train().global_step == 1
    assert asked == ["Paris"] * 2
    for completion, given in rewarded:
        assert [turn["role"] for turn in completion] == ["assistant", "tool", "assistant"]
        assert given == 1


@pytest.mark.parametrize(
    ("text", "is_cut", "arguments", "reward"),
    [
        (CALL, False, [{"pct": 40}], 1),
        ("Hello.", False, [], 1),
        ("Hello", True, [], 0),
        (CALL.replace("40", '"40"'), False, [{"pct": 40}], 0),
        (CALL.replace("\n", ""), False, [{"pct": 40}], 0),
        (CALL.replace("40", "4O"), False, [], 0),
        (CALL[:-15], True, [], 0),
    ],
)
def test_a_rollout_needs_no_tokenizer(tokenizer, text, is_cut, arguments, reward):
    ids, prefix = rollout(use_callsift(tokenizer), text)[: -1 if is_cut else None], [198]
    with forbid_tokenizers():
        message = parse_response(tokenizer, ids, prefix=prefix, tools=TOOLS)
    assert [call["function"]["arguments"] for call in message.get("tool_calls", ())] == arguments
    assert format_reward([[message]]) == [reward]


def test_a_padded_batch_of_tensors(tokenizer):
    rows = [rollout(use_callsift(tokenizer), text) for text in (CALL, "Hi")]
    batch = tokenizer.pad({"input_ids": rows}, padding_side="right", return_tensors="pt").input_ids
    first, second = tokenizer.parse_response(batch, prefix=torch.tensor([198]))
    assert (len(first["tool_calls"]), second["content"]) == (1, "Hi")
    assert second.trace.spans[-1].tokens == (1, batch.shape[1])


def test_an_id_outside_the_vocab_costs_only_the_reward(tokenizer):
    message = use_callsift(tokenizer).parse_response([10**6, *rollout(tokenizer, CALL)])
    assert (len(message["tool_calls"]), format_reward([[message]])) == (1, [0])


def test_what_is_saved_does_not_change(tokenizer, tmp_path):
    def saved(name):
        tokenizer.save_pretrained(tmp_path / name)
        return {file.name: file.read_bytes() for file in (tmp_path / name).iterdir()}

    before = saved("before")
    use_callsift(use_callsift(tokenizer, "pythonic"))
    assert saved("after") == before
    assert tokenizer.parse_response(CALL)["tool_calls"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_of_the_tokenizer_parses_too(tokenizer, duplicate, tmp_path):
    other = duplicate(use_callsift(tokenizer))
    assert duplicate(other.parse_response(CALL)).trace.is_exact
    other.save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).response_template is None


def test_misuse_says_what_to_do():
    with pytest.raises(ValueError, match="so name one"):
        use_callsift(AutoTokenizer.from_pretrained(SMOL))
    with pytest.raises(ValueError, match=r"use_callsift\(tokenizer\) before"):
        format_reward([[{"role": "assistant", "content": "Hi"}]])


def judge(parser, row):
    return {"is_exact": parser.trace(token_ids=row["ids"], tools=TOOLS).is_exact}


def test_datasets_maps_in_several_processes_and_finds_its_cache_again(tokenizer, tmp_path):
    rows = [{"ids": rollout(tokenizer, text)} for text in (CALL, CALL + "Done.")] * 10
    datasets.Dataset.from_list(rows).save_to_disk(tmp_path)
    files = []
    for _ in range(2):
        parser = callsift.load("granite4", vocab=callsift.Vocab.from_pretrained(GRANITE))
        judged = datasets.load_from_disk(str(tmp_path)).map(partial(judge, parser), num_proc=2)
        assert list(judged["is_exact"]) == [True, False] * 10
        files.append(judged.cache_files)
    assert files[0] == files[1] != []
