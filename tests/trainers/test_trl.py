import copy
import pickle
from functools import partial
from random import Random

import datasets
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline
from trl import GRPOConfig, GRPOTrainer, RLOOConfig, RLOOTrainer
from trl.chat_template_utils import parse_response

import callsift
from callsift.testing import forbid_tokenizers
from callsift.trainers.trl import format_reward, use_callsift
from tests.support import GRANITE, SMOL, tool, written

CALL = written("hermes", "dim", {"pct": 40})
TOOLS = [tool("dim", pct="integer")]
ONE_STEP = {
    "max_steps": 1,
    "logging_steps": 1,
    "per_device_train_batch_size": 2,
    "num_generations": 2,
    "top_k": 1,
    "optim": "sgd",
    "use_cpu": True,
    "bf16": False,
    "report_to": "none",
    "save_strategy": "no",
}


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
    settings = GRPOConfig(tmp_path, max_completion_length=96, **ONE_STEP)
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


@pytest.mark.parametrize(("tools", "rewards"), [(None, [1, 1]), (TOOLS, [1, 0])])
def test_a_trainer_without_tools_leaves_them_unknown_or_as_they_were_given(
    tokenizer, tools, rewards
):
    use_callsift(tokenizer, tools=tools)
    texts = CALL, CALL.removeprefix("<tool_call>").removesuffix("</tool_call>")
    messages = [
        parse_response(tokenizer, rollout(tokenizer, one), prefix=[], tools=[]) for one in texts
    ]
    assert format_reward([[message] for message in messages]) == rewards
    assert len(messages[0]["tool_calls"]) == 1


def test_no_rollout_raises_in_the_reward(tokenizer):
    random, size = Random(0), len(use_callsift(tokenizer))
    parts = [
        tokenizer.encode(one) for one in (CALL, CALL[:30], '{"name": ""}', "<tool_call>", "1e999")
    ]
    parts += [[one] for one in (*tokenizer.all_special_ids, size, size + 5, -100)]
    rollouts = [[], tokenizer.encode(CALL.replace("40", "[" * 5000))]
    for _ in range(300):
        drawn = random.choices([*parts, random.sample(range(size), 3)], k=random.randrange(1, 6))
        rollouts.append([one for part in drawn for one in part])
    for ids in rollouts:
        message = parse_response(tokenizer, ids, prefix=[198], tools=TOOLS)
        assert format_reward([[message]]) in ([0], [1])
    good = tokenizer.parse_response(rollout(tokenizer, CALL))
    others = [[], [{"role": "assistant", "content": "a"}], [good, {"role": "user", "content": "a"}]]
    assert format_reward([[good], *others]) == [1, 0, 0, 1]


def test_rloo_works_with_the_tokenizer_and_else_says_why(tokenizer, tmp_path):
    def train(reward):
        settings = RLOOConfig(tmp_path, beta=0, max_completion_length=24, **ONE_STEP)
        question = [{"role": "user", "content": "What is the capital of France?"}]
        trainer = RLOOTrainer(
            model,
            reward_funcs=[reward],
            args=settings,
            train_dataset=datasets.Dataset.from_list([{"prompt": question}]),
            processing_class=tokenizer,
        )
        trainer.train()
        return trainer.state.log_history[0]["reward"]

    use_callsift(tokenizer)
    model = AutoModelForCausalLM.from_pretrained(GRANITE, dtype=torch.float32)
    with pytest.raises(ValueError, match="RLOOTrainer never parses"):
        train(format_reward)
    assert train(partial(format_reward, tokenizer=tokenizer)) == 1


def test_a_pipeline_parses_with_it(tokenizer):
    generate = pipeline(
        "text-generation", GRANITE, tokenizer=use_callsift(tokenizer), dtype="float32"
    )
    question = [{"role": "user", "content": "Dim the lights to 40 percent."}]
    (result,) = generate(question, tools=TOOLS, max_new_tokens=40, do_sample=False)
    assert result["generated_text"][-1]["tool_calls"][0]["function"]["name"] == "dim"
