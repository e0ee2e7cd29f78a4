import copy
import subprocess
import sys
from statistics import fmean

import pytest

from llm_eval import SamplingError, sample
from llm_eval.templates import load_template

CUE = "\n\nThe final answer is $\\boxed{"


def test_forced_budgets_are_cuts_of_one_chain(mock, recite, run):
    reply = "First 3, then 5, so \\boxed{9}."
    recite(reply)
    table = run(mode="forced", budgets=(7, 15, 31, 100))
    assert list(table.text) == [f"First 3{CUE}7}}$\n", f"First 3, then 5{CUE}7}}$\n", reply, reply]
    assert list(table.answer) == ["7", "7", "9", "9"]
    assert list(table.correct) == [True, True, False, False]
    assert list(table.tokens) == [7 + 4, 15 + 4, len(reply) + 1, len(reply) + 1]
    assert list(table.ending) == ["forced", "forced", "eos", "eos"]
    assert list(table.finished) == [False, False, True, True]
    assert set(table.prompt_tokens) == {len(mock.requests[0]["input_ids"])}
    assert (set(table["mode"]), set(table.gold), set(table.temperature)) == ({"forced"}, {"7"}, {1.0})


@pytest.mark.parametrize(
    ("reply", "cut", "answer"),
    [("Add 3 and 7 more", 11, None), ("The answer is 75.", 15, None), ("So \\boxed{7}. I check", 16, "7")],
)
def test_a_capped_chain_counts_only_a_stated_whole_answer(recite, run, reply, cut, answer):
    recite(reply)
    (row,) = run(budgets=(cut,)).fillna({"answer": ""}).itertuples()
    assert (row.answer or None, row.correct, row.ending, row.tokens) == (answer, answer == "7", "length", cut)


def test_a_model_that_reasons_on_after_the_cue_has_not_answered(recite, run):
    recite("Add 3 and 7 more", answer="well first take 7 and go on" * 9)
    table = run(mode="forced", budgets=(11,), answer_tokens=17)
    assert table.answer.isna().all()
    assert list(table.tokens) == [11 + 17]


@pytest.mark.parametrize("budgets", [(100,), (19, 100), (17, 18, 19, 20, 100)])
def test_a_stop_string_ends_the_chain_even_across_budgets(recite, run, template, budgets):
    recite("The answer is 7.\nNext: the answer is 8.")
    last = run(template=template('+++\nstop = ["\\nNext:"]\n+++\n{problem}'), budgets=budgets).iloc[-1]
    assert (last.text, last.answer, last.ending, last.tokens) == ("The answer is 7.", "7", "stop", 22)


def test_a_cut_inside_a_character_does_not_damage_the_chain(mock, run, tokenizer):
    ids = tokenizer.encode("a€b€c", add_special_tokens=False)

    def one_byte(request):
        done = len(request["input_ids"]) - len(mock.requests[0]["input_ids"])
        meta = {"finish_reason": {"type": "length"}, "completion_tokens": 1}
        return 200, {"output_ids": [ids[done]], "meta_info": meta}

    mock.fault = one_byte
    run(budgets=(2, 9))
    assert list(run(budgets=(4, 6)).text) == ["a\ufffd", "a€", "a€b\ufffd", "a€b€c"]


def test_prompted_budgets_have_their_own_prompts(mock, run, tokenizer):
    mock.write = lambda text, rng: "My budget is 20 tokens. The answer is ##7##. [END] More"
    table = run(mode="prompted", budgets=(20, 777), n=2, concurrency=1)
    assert (list(table.budget), set(table.answer), set(table.ending)) == ([20, 20, 777, 777], {"7"}, {"stop"})
    stated = ["about 777 tokens" in tokenizer.decode(request["input_ids"]) for request in mock.requests]
    assert stated == [False, False, True, True]
    assert [request["sampling_params"]["max_new_tokens"] for request in mock.requests] == [1024, 1024, 1554, 1554]


def test_greedy_is_a_run_of_its_own_with_one_sample(run):
    greedy, sampled = run("greedy", temperature=0, n=8, limit=3), run(n=8, limit=3)
    assert (len(greedy), len(sampled)) == (3, 24)
    assert set(greedy.run).isdisjoint(sampled.run)


@pytest.mark.parametrize(
    "content", ["{problem}", "+++\nchat = false\n+++\n{problem}", "+++\nchat=false\n+++\n<s>{problem}"]
)
@pytest.mark.parametrize(("api", "field"), [("sglang", "input_ids"), ("openai", "prompt")])
def test_there_is_one_bos(mock, run, template, content, api, field):
    run(template=template(content), api=api)
    ids = mock.requests[-1][field]
    assert (ids[0], ids.count(0)) == (0, 1)


@pytest.mark.parametrize(
    ("chat", "message"), [(None, "no chat format"), ('{{ raise_exception("No system message") }}', "No system message")]
)
def test_a_missing_or_failing_chat_format_is_explained(run, tokenizer, tmp_path, chat, message):
    other = copy.deepcopy(tokenizer)
    other.chat_template = chat
    other.save_pretrained(tmp_path / "other")
    with pytest.raises(SamplingError, match=f"{message}.*chat = false"):
        run(tokenizer=str(tmp_path / "other"))


def test_a_chat_format_is_told_the_same_date_every_day(mock, run, tokenizer, tmp_path):
    dated = copy.deepcopy(tokenizer)
    dated.chat_template = '{{ strftime_now("%d %b %Y") if strftime_now is defined }} ' + dated.chat_template
    dated.save_pretrained(tmp_path / "dated")
    run(tokenizer=str(tmp_path / "dated"))
    assert tokenizer.decode(mock.requests[0]["input_ids"]).startswith("26 Jul 2024 <s>User:")


def test_a_grid_draws_its_chain_once(mock, run):
    run(mode="forced", budgets=(16, 32, 64, 128, 256, 512))
    chain, *answers = mock.requests
    assert [request["sampling_params"]["max_new_tokens"] for request in mock.requests] == [512] + [32] * 6
    kept = [len(request["input_ids"]) - len(chain["input_ids"]) - len(CUE) for request in answers]
    assert kept == [512, 256, 128, 64, 32, 16]


@pytest.mark.parametrize("api", ["sglang", "openai"])
def test_a_score_is_the_mean_log_probability_of_the_samples_own_tokens(recite, run, tokenizer, api):
    def mean(text):
        return -fmean([*tokenizer.encode(text, add_special_tokens=False), 1]) / 1000

    recite("First 3, then 5, so \\boxed{9}.", answer="7}$")
    run(mode="forced", budgets=(7,), score=True, api=api)
    table = run(mode="forced", budgets=(5, 100), score=True, api=api)
    expected = [mean("First7}$"), mean("First 37}$"), mean("First 3, then 5, so \\boxed{9}.")]
    assert list(table.score) == pytest.approx(expected, abs=1e-6)


def test_log_probabilities_are_asked_for_and_stored_only_on_request(mock, run, tmp_path):
    assert "score" not in run()
    assert "return_logprob" not in mock.requests[0]
    assert "logprobs" not in (tmp_path / "run/samples.jsonl").read_text()


def test_braces_in_a_template_or_a_problem_are_plain_text(template):
    loaded = load_template(template("\\frac{a}{b} {0} {{x}} {problem} in {token_limit}, \\boxed{}"), "prompted")
    assert loaded.render("\\1 {budget}", 5) == "\\frac{a}{b} {0} {{x}} \\1 {budget} in 5, \\boxed{}"


def test_a_template_saved_on_windows(template):
    loaded = load_template(template("\ufeff+++\r\nchat = false\r\n+++\r\nQ: {problem}\r\nA:\r\n"), "capped")
    assert (loaded.chat, loaded.text) == (False, "Q: {problem}\nA:")


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [
        ("Solve {question}", "capped", "no {problem}"),
        ("{problem}", "prompted", "no {budget}"),
        ("{problem} {budget}", "forced", "states a budget"),
        ("+++\nstops = []\n+++\n{problem}", "forced", "bad 'stops'"),
        ("+++\nchat\n+++\n{problem}", "forced", "Cannot read"),
        ("+++\nchat = false\n{problem}", "forced", "header"),
    ],
)
def test_bad_templates(template, content, mode, message):
    with pytest.raises(SamplingError, match=message):
        load_template(template(content), mode)


def test_the_sums_get_their_template_in_any_letter_case(settings):
    assert settings(problems="Arithmetic").template_source == "arithmetic"


def test_the_worked_template_has_eight_examples():
    assert load_template("worked", "capped").text.count("The answer is") == 8


def test_progress_goes_to_standard_error(settings, tmp_path, capsys):
    sample(settings(n=3), tmp_path / "run")
    out, err = capsys.readouterr()
    assert out == ""
    assert "3/3" in err
    assert "tokens/s" in err


def test_heavy_libraries_load_only_when_used():
    script = (
        "import sys; from llm_eval import *; print({'torch', 'transformers', 'aiohttp', 'datasets'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
