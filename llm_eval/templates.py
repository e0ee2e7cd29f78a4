"""Prompt templates: a text with placeholders, after an optional TOML header between lines of ``+++``."""

import re
import tomllib
from importlib.resources import files
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from llm_eval.errors import SamplingError
from llm_eval.paths import expanded
from llm_eval.settings import Mode

_HEADER = re.compile(r"\A\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*\n", re.DOTALL | re.MULTILINE)
# Only these names are placeholders, so LaTeX's braces need no escape. The paper writes {token_limit}.
_PLACEHOLDER = re.compile(r"\{(problem|budget|token_limit)\}")
MAX_CHARACTERS = 2**20


class Template(BaseModel):
    """A prompt, and how replies to it end.

    Attributes
    ----------
    text : str
        The prompt, with ``{problem}`` and, for prompted budgets, ``{budget}``.
    chat : bool
        Whether it is a user's message in the model's chat format, or plain text to continue.
    stop : tuple of str
        Strings that end a reply.
    cue : str
        What follows a cut chain to make the model answer.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str
    chat: bool = True
    stop: tuple[Annotated[str, Field(min_length=1)], ...] = Field(default=(), max_length=30)
    cue: str = Field(default="\n\nThe final answer is $\\boxed{", min_length=1)

    def render(self, problem: str, budget: int | None = None) -> str:
        return _PLACEHOLDER.sub(lambda match: problem if match[1] == "problem" else str(budget), self.text)


def load_template(source: str, mode: Mode) -> Template:
    """Read a built-in template or a file, and check that it suits the mode."""
    built_in = {file.name[:-4]: file for file in files("llm_eval.prompts").iterdir() if file.name.endswith(".txt")}
    if source not in built_in and not expanded(source).is_file():
        raise SamplingError(f"The template {source} is neither a file nor one of: {', '.join(sorted(built_in))}.")
    try:
        with built_in.get(source, expanded(source)).open("r", encoding="utf-8-sig") as file:
            content = file.read(MAX_CHARACTERS + 1)
        if len(content) > MAX_CHARACTERS:
            raise ValueError(f"it has more than {MAX_CHARACTERS:,} characters")
        header = _HEADER.match(content)
        if not header and content.lstrip().startswith("+++"):
            raise ValueError("its header does not end in a line of +++")
        options = tomllib.loads(header[1]) if header else {}
        template = Template.model_validate(options | {"text": _HEADER.sub("", content).strip("\n")})
    except ValidationError as error:
        fault = error.errors()[0]
        raise SamplingError(f"The template {source} has a bad {fault['loc'][0]!r}: {fault['msg']}") from error
    except (OSError, ValueError) as error:
        raise SamplingError(f"Cannot read the template {source}: {error}") from error

    names = set(_PLACEHOLDER.findall(template.text))
    if "problem" not in names:
        raise SamplingError(f"The template {source} has no {{problem}} to put the problem in.")
    if mode == "prompted" and len(names) == 1:
        raise SamplingError(f"The template {source} has no {{budget}}, which the prompted mode needs.")
    if mode != "prompted" and len(names) > 1:
        raise SamplingError(
            f"The template {source} states a budget, but in the {mode} mode one chain serves every budget. "
            "Use the prompted mode, or another template."
        )
    return template
