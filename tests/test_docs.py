"""Run each page's examples in order, in an empty folder, and follow its links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# One process for a page, so that its Python examples share their names as they would in a notebook.
RUN = {"python": "exec({!r}, names)", "sh": "subprocess.run(['bash', '-euo', 'pipefail', '-c', {!r}], check=True)"}


def examples(page):
    blocks = FENCE.findall(page.read_text(encoding="utf-8"))
    return [RUN[language].format(code) for excuse, language, code in blocks if language in RUN and not excuse]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", FENCE.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.docs
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    script = "\n".join(["import subprocess", "names = {'__name__': '__main__'}", *examples(page)])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    text = FENCE.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_cannot_run_here_use_options_that_exist(page):
    from typer.main import get_command

    from bridge.cli import app

    blocks = "\n".join(
        code for _, language, code in FENCE.findall(page.read_text(encoding="utf-8")) if language == "sh"
    )
    for line in re.findall(r"\bttc ([^\n#|;&]+)", blocks.replace("\\\n", " ")):
        command, words = get_command(app), line.split()
        while hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line
