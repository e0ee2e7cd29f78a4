"""Samples from a chat API. It can neither cut nor continue a reply, so each budget has a reply of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from llm_eval.chains import Cost, Save, Wanted, reply_room
from llm_eval.errors import SamplingError
from llm_eval.prompting import END_THINK, THINK, find_stop
from llm_eval.records import ChainId, Cut
from llm_eval.seeds import Seeds
from llm_eval.settings import Sampling
from llm_eval.templates import Template

if TYPE_CHECKING:
    from llm_eval.engines.chat import ChatJob, Reply


def check_chat_can(settings: Sampling, template: Template, why_chat: str) -> None:
    """Refuse what only completions can do."""
    if settings.mode == "forced":
        raise SamplingError(
            f"{why_chat}\nForcing an answer needs completions, since a chat API cannot continue a reply. "
            'With chat, use the mode "capped" or "prompted".'
        )
    if not template.chat:
        raise SamplingError(
            f"{why_chat}\nThe template {settings.template_source} is plain text to continue, which needs completions. "
            'With chat, use a template such as "stepwise".'
        )


@dataclass(frozen=True)
class ChatWork:
    """Draws wanted samples as replies in a chat."""

    settings: Sampling
    template: Template
    questions: Mapping[str, str]
    seeds: Seeds
    thinks: bool

    def cost(self, wanted: Wanted) -> Cost:
        # With no tokenizer, all that is certain is that a token holds a byte or more.
        prompt_bytes, replies = len(self._message(wanted.name).encode()), len(wanted.budgets)
        return Cost(replies, sum(map(self.limit, wanted.budgets)), replies * prompt_bytes)

    def job(self, wanted: Wanted, save: Save) -> "ChatJob":
        from llm_eval.engines.chat import Question

        name, chain, budgets = wanted
        stop = () if self.thinks else self.template.stop  # The server would stop in the middle of the thinking.
        for budget in sorted(budgets):
            seed = self.seeds.of(name._replace(prompted=budget), "chain", 0)
            reply = yield Question(self._message(name), self.limit(budget), seed, stop)
            cut = self._cut(name, budget, reply)
            save(cut, reply.tokens)
            chain.apply(cut)

    def _message(self, name: ChainId) -> str:
        return self.template.render(self.questions[name.problem], name.prompted)

    def limit(self, budget: int) -> int:
        return self.settings.cap(budget) + reply_room(self.settings, thinks=self.thinks)

    def _cut(self, name: ChainId, budget: int, reply: "Reply") -> Cut:
        stop = find_stop(reply.text, self.template.stop)
        text, ended = reply.text[:stop], stop is not None or not reply.cut
        if self.settings.mode == "capped" and reply.thinking_tokens > budget:
            # It thought on into the room for its answer. Cut at the budget, it would have given none.
            text, ended = THINK + text.partition(END_THINK)[0].removeprefix(THINK), False
        return Cut(
            chain=name,
            budget=budget,
            keep=0,
            text=text,
            ending="length" if not ended else "eos" if stop is None else "stop",
            tokens=reply.tokens,
            prompt_tokens=reply.prompt_tokens,
            score=reply.score,
            apart=True,
            uncounted=reply.uncounted,
        )
