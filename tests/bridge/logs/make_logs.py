"""Write the logs in this folder, with the real tools and a scripted model. Nothing is downloaded.

    python tests/bridge/logs/make_logs.py lm_eval     # with lm-eval installed; these logs are of 0.4.13
    python tests/bridge/logs/make_logs.py inspect     # with inspect-ai installed; these logs are of 0.3.299

Beside the logs go the scores that each tool reported, in reported.json.
"""

import itertools
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

LOST = "I cannot work this one out."
# Question: the right answer, and the five replies in order.
SUMS = {
    "What is 9 + 9?": ("18", [f"Nine and nine. The answer is {n}." for n in (18, 18, 17, 18, 19)]),
    "What is 3 - 10?": ("-7", [f"Take ten away. The answer is {n}." for n in (7, -7, -7, 13, -7)]),
    "What is 6 * 7?": ("42", [f"Six sevens. The answer is {n}." for n in (42, 48, 48, 48, 36)]),
    "What is 10 * 100?": ("1000", [f"Add a zero. The answer is {n}." for n in ("1,000", 1000, 100, "1,000", 100)]),
    "What is 8 / 2?": ("4", [LOST, LOST, "Half of it. The answer is 4.", LOST, "Halve it. The answer is 4."]),
    "What is 123455 + 1?": ("123456", [f"One more. The answer is {123456 + n}." for n in (0, 1, 1, 0, 1)]),
}
# The order of the words is the whole task, which a grader of mathematics cannot judge.
SORTING = {
    "Sort: pear, fig": ("fig, pear", ["pear, fig"] * 5),
    "Sort: oak, elm": ("elm, oak", ["elm, oak", "elm, oak", "oak, elm", "elm, oak", "elm, oak"]),
    "Sort: red, blue": ("blue, red", ["red, blue"] * 5),
}


def script():
    replies = {question: itertools.cycle(texts) for question, (_, texts) in (SUMS | SORTING).items()}
    return lambda question: next(replies[question])


def lm_eval_logs(out):
    from lm_eval import simple_evaluate
    from lm_eval.api.model import LM
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.tasks import TaskManager

    class Scripted(LM):
        loglikelihood = loglikelihood_rolling = None

        def generate_until(self, requests):
            reply = script()
            return [reply(request.args[0]) for request in requests]

    stated = {"function": "regex", "regex_pattern": r"The answer is (-?[0-9,]*[0-9])"}
    hashed = {"function": "regex", "regex_pattern": r"#### (-?[0-9]+)"}
    first, vote = {"function": "take_first"}, {"function": "majority_vote"}
    tasks = {
        "sums_repeats": (SUMS, 5, {"first": [stated, first], "vote": [stated, vote, first]}),
        "sums_once": (SUMS, 1, {"stated": [stated, first], "hashed": [hashed, first]}),
        "sorting_repeats": (SORTING, 5, {"none": [first]}),
        "sorting_once": (SORTING, 1, {"none": [first]}),
    }
    reported = {}
    for name, (problems, repeats, filters) in tasks.items():
        working = "Some working.\n#### " if problems is SUMS else ""  # as GSM8K's targets have
        rows = [{"question": question, "answer": working + gold} for question, (gold, _) in problems.items()]
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        task = {
            "task": name,
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": f"{name}.jsonl"}},
            "test_split": "test",
            "output_type": "generate_until",
            "doc_to_text": "question",
            "doc_to_target": "answer",
            "repeats": repeats,
            "generation_kwargs": {"until": ["\n\n"], "do_sample": True, "temperature": 0.7, "max_gen_toks": 64},
            "metric_list": [
                {"metric": "exact_match", "regexes_to_ignore": ["(?s).*#### "] + [","] * (problems is SUMS)}
            ],
            "filter_list": [{"name": label, "filter": steps} for label, steps in filters.items()],
        }
        tracker = EvaluationTracker(output_path="written")
        result = simple_evaluate(
            Scripted(), tasks=[task], evaluation_tracker=tracker, task_manager=TaskManager(include_defaults=False)
        )
        logged = result.pop("samples")
        tracker.save_results_aggregated(results=result, samples=logged)
        tracker.save_results_samples(name, logged[name])
        shutil.copy(next(Path("written").rglob(f"samples_{name}_*.jsonl")), out / f"samples_{name}.jsonl")
        reported[name] = {label: result["results"][name][f"exact_match,{label}"] for label in filters}
    return reported


def inspect_logs(out):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.log import read_eval_log, write_eval_log
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import includes, match

    def model(fails_on):
        reply = script()

        def generate(messages, *_):
            if (text := reply(messages[-1].text)) == fails_on:
                raise RuntimeError("the server went away")
            output = ModelOutput.from_content("mockllm", text, "max_tokens" if text == LOST else "stop")
            words = len(text.split())
            output.usage = ModelUsage(input_tokens=5, output_tokens=words, total_tokens=5 + words)
            return output

        return get_model("mockllm/model", custom_outputs=generate, memoize=False)

    tasks = {
        "sums.eval": (SUMS, [match(numeric=True), includes()], 5, None),
        "sorting.json": (SORTING, [match(location="exact")], 3, None),
        "failures.eval": (dict(list(SUMS.items())[3:5]), [match(numeric=True)], 5, LOST),
    }
    reported = {}
    for name, (problems, scorers, epochs, fails_on) in tasks.items():
        task = inspect_ai.Task(
            [Sample(question, target=gold) for question, (gold, _) in problems.items()],
            scorer=scorers,
            epochs=inspect_ai.Epochs(epochs, ["mean", "pass_at_2"]),
            name=Path(name).stem,
        )
        options = {"log_format": Path(name).suffix[1:], "display": "none", "fail_on_error": False, "temperature": 0.7}
        [log] = inspect_ai.eval(task, model(fails_on), max_samples=1, **options)
        if fails_on:  # Tracebacks hold the paths of this machine.
            log = read_eval_log(log.location)
            for sample in log.samples:
                if sample.error:
                    sample.error.traceback = sample.error.traceback_ansi = ""
                    sample.events, sample.attachments = [], {}
            write_eval_log(log, log.location)
        shutil.copy(log.location, out / name)
        scores = {f"{score.name},{score.reducer}": score.metrics["accuracy"].value for score in log.results.scores}
        reported[name] = scores | {"tokens": log.stats.model_usage["mockllm/model"].output_tokens}
    return reported


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent / sys.argv[1]
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HOME": scratch}
        scores = {"lm_eval": lm_eval_logs, "inspect": inspect_logs}[sys.argv[1]](folder)
    (folder / "reported.json").write_text(json.dumps(scores, indent=2) + "\n")
