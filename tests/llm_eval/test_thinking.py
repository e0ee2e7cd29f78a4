import copy
import random

import pytest

from llm_eval import load_problems
from llm_eval.drawing import Drawer, Wanted
from llm_eval.records import Chain, ChainId
from llm_eval.templates import load_template

CUE = "\n\nThe final answer is $\\boxed{"
THOUGHT = "<think>Maybe \\boxed{7}, but let me see</think>"
ANSWER = "Having weighed it all, I find that it is \\boxed{8}."


@pytest.fixture(scope="module")
def thinker(tokenizer, tmp_path_factory):
    """A tokenizer whose chat format opens the think block."""
    other, folder = copy.deepcopy(tokenizer), tmp_path_factory.mktemp("thinker")
    other.chat_template += "<think>"
    other.save_pretrained(folder)
    return str(folder)


@pytest.fixture(params=["model", "chat format"])
def opened(request, thinker):
    """Settings under which the block is opened by one or the other, and the tokens that the model thinks for."""
    return ({}, len(THOUGHT)) if request.param == "model" else ({"tokenizer": thinker}, len(THOUGHT) - len("<think>"))


@pytest.mark.parametrize("api", ["sglang", "openai"])
def test_the_budget_is_for_the_thinking_alone(recite, run, opened, api):
    changes, thought = opened
    recite(THOUGHT + ANSWER)
    capped = run("capped", budgets=(thought - 10, thought), api=api, **changes)
    assert list(capped.answer.fillna("none")) == ["none", "8"]
    early, late = run("forced", mode="forced", budgets=(thought - 10, thought), api=api, **changes).itertuples()
    assert (early.text, early.answer) == (f"{THOUGHT[:-10]}\n</think>{CUE}7}}$\n", "7")
    assert (late.text, late.ending, late.tokens) == (THOUGHT + ANSWER, "eos", thought + len(ANSWER) + 1)


def test_an_answer_that_runs_on_is_cut_by_its_own_limit_and_not_closed_twice(recite, run):
    recite(THOUGHT + ANSWER)
    budgets = (len(THOUGHT), len(THOUGHT) + 5, len(THOUGHT) + 20)
    texts = list(run(mode="forced", budgets=budgets, reply_tokens=10).text)
    assert texts == [f"{THOUGHT}{ANSWER[:kept]}{CUE}7}}$\n" for kept in (10, 10, 20)]


def test_a_smaller_budget_added_later_still_cuts_the_thinking(recite, run):
    recite(THOUGHT + ANSWER)
    run(budgets=(len(THOUGHT),))
    assert list(run(budgets=(len(THOUGHT) - 1,)).text) == [THOUGHT[:-1], THOUGHT + ANSWER]


@pytest.mark.parametrize("how", ["opened by the model", "opened by the chat format", "completions", "chat"])
def test_a_stop_string_in_the_thinking_ends_nothing(recite, run, thinker, how):
    reply = "<think>I have to write [END] last.</think>The answer is ##7##. "
    recite(reply + "[END] The answer is ##8##.")
    changes = {
        "opened by the model": {},
        "opened by the chat format": {"tokenizer": thinker},
        "completions": {"tokenizer": thinker, "api": "openai"},
        "chat": {"api": "openai", "endpoint": "chat"},
    }
    (row,) = run(mode="prompted", **changes[how]).itertuples()
    assert (row.text, row.answer, row.ending) == (reply, "7", "stop")


@pytest.mark.parametrize("mode", ["forced", "capped", "prompted"])
@pytest.mark.parametrize("how", [{}, {"api": "openai"}])
def test_no_chain_costs_more_than_was_foretold(mock, settings, thinker, tmp_path, mode, how):
    def ramble(text, rng):
        closing = "" if "</think>" in text else "</think>"
        return "a" * rng.randrange(1, 40) + closing + "b" * rng.randrange(60)

    mock.write, rng = ramble, random.Random(0)
    asked = settings(mode=mode, tokenizer=thinker, budgets=(8, 20, 40), reply_tokens=25, max_tokens=30, n=8, **how)
    problems = load_problems(asked.problems, limit=1)
    drawer = Drawer(asked, load_template(asked.template_source, mode), problems)
    with drawer.open(tmp_path) as draw:
        for sample in range(8):
            chain, name = Chain(), ChainId(problems[0].id, sample, 20 if mode == "prompted" else None)
            for budgets in [[20]] if mode == "prompted" else rng.sample([[8, 40], [20]], 2):
                wanted, spent = Wanted(name, chain, budgets), []
                cost = drawer.cost(wanted)
                mock.requests.clear()
                draw([wanted], 1, lambda record, tokens, spent=spent: spent.append(tokens))
                assert chain.budgets >= set(budgets)
                assert sum(spent) <= cost.tokens
                assert len(mock.requests) <= cost.requests
