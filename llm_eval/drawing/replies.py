"""Samples without a tokenizer. No reply can be cut or continued, so each budget has one of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from llm_eval.drawing.chains import Cost, Save, Wanted, reply_room
from llm_eval.drawing.seeds import Seeds
from llm_eval.errors import SamplingError
from llm_eval.prompting import END_THINK, THINK, answer_line, cue_after, find_stop
from llm_eval.records import ChainId, Cut
from llm_eval.settings import Sampling
from llm_eval.templates import Template

if TYPE_CHECKING:
    from llm_eval.engines.servers.replies import Reply, ReplyJob


def check_chat_can(settings: Sampling, template: Template, why_chat: str) -> None:
    """Refuse what only completions can do."""
    if settings.mode == "forced":
        raise SamplingError(
            f"{why_chat}\nForcing an answer needs completions, since a chat API cannot continue a reply. "
            'With chat, use the mode "capped" or "prompted". For a base model, there is --set endpoint=completions.'
        )
    if not template.chat:
        raise SamplingError(
            f"{why_chat}\nThe template {settings.template_source} is plain text to continue, which needs completions. "
            'With chat, use a template such as "stepwise".'
        )


@dataclass(frozen=True)
class ReplyWork:
    """Draws wanted samples as whole replies."""

    settings: Sampling
    template: Template
    questions: Mapping[str, str]
    seeds: Seeds
    thinks: bool

    def cost(self, wanted: Wanted) -> Cost:
        # With no tokenizer, all that is certain is that a token holds a byte or more.
        prompt_bytes, replies = len(self._message(wanted.name).encode()), len(wanted.budgets)
        tokens = sum(map(self.limit, wanted.budgets))
        if self.settings.mode != "forced":
            return Cost(replies, tokens, replies * prompt_bytes)
        again = tokens + replies * (prompt_bytes + len(self.template.cue.encode()))  # Each reply is sent back.
        return Cost(2 * replies, tokens + replies * self.settings.answer_tokens, replies * prompt_bytes + again)

    def job(self, wanted: Wanted, save: Save) -> "ReplyJob":
        from llm_eval.engines.servers.replies import Question

        name, chain, budgets = wanted
        stop = () if self.thinks else self.template.stop  # The server would stop in the middle of the thinking.
        for budget in sorted(budgets):
            seed = self.seeds.of(name._replace(prompted=budget), "chain", 0)
            reply = yield Question(self._message(name), self.limit(budget), seed, stop)
            cut = self._cut(name, budget, reply)
            if cut.ending == "length" and self.settings.mode == "forced":
                stops, cue = ("\n", *self.template.stop), cue_after(cut.text, self.template)
                seed = self.seeds.of(name._replace(prompted=budget), "answer", budget)
                answer = yield Question(self._message(name) + cut.text + cue, self.settings.answer_tokens, seed, stops)
                cut = _forced(cut, cue + answer_line(answer.text, stops, whole=not answer.cut), answer)
            save(cut, cut.tokens)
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


def _forced(cut: Cut, forced: str, answer: "Reply") -> Cut:
    tokens, score = cut.tokens + answer.tokens, cut.score
    if score is not None and answer.score is not None:
        score = round((score * cut.tokens + answer.score * answer.tokens) / tokens, 6)
    return replace(cut, forced=forced, ending="forced", tokens=tokens, score=score)
