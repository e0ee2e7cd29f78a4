import hashlib
from collections import Counter

from llm_eval.drawing.seeds import Seeds
from llm_eval.records import ChainId


def released(*place):
    """The seeds with which folders of format 1 were begun."""
    return int.from_bytes(hashlib.sha256(repr(place).encode()).digest()[:4]) >> 1


def test_no_two_samples_of_a_prompt_start_from_one_seed_and_only_clashes_are_moved():
    n = 100_000
    before = [released(0, "p", sample, None, "chain", 0) for sample in range(n)]
    seeds = Seeds(0, n)
    now = [seeds.of(ChainId("p", sample, None), "chain", 0) for sample in range(n)]
    moved = [sample for sample in range(n) if now[sample] != before[sample]]
    assert len(set(now)) == n > len(set(before)) == n - len(moved)
    assert all(before.index(before[sample]) < sample for sample in moved)
    assert 0 <= min(now) < max(now) < 2**31
    first = moved[0]
    assert Seeds(0, first + 1).of(ChainId("p", first, None), "chain", 0) == now[first]


def test_requests_carry_the_released_seeds(mock, run):
    problem = run(mode="forced", budgets=(10,), seed=5).problem[0]
    run(mode="forced", budgets=(30,), seed=5)
    places = [("chain", 0), ("answer", 10), ("chain", 10), ("answer", 30)]
    sent = [request["sampling_params"]["sampling_seed"] for request in mock.requests]
    assert sent == [released(5, problem, 0, None, *place) for place in places]


def test_neighbouring_runs_and_samples_share_no_seed(mock, run):
    for seed in (0, 1):
        run(f"seed {seed}", mode="prompted", budgets=(10, 11), max_tokens=5, n=4, limit=2, seed=seed)
    assert Counter(Counter(request["sampling_params"]["sampling_seed"] for request in mock.requests).values()) == {
        1: 32
    }
