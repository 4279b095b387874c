"""The manual's lists of options are made from --help. Run this file to bring them up to date."""

import re
import shlex
import subprocess
from dataclasses import dataclass

import pytest
from conftest import EMULATOR, PROGRAM, ROOT, native_only


@dataclass
class Help:
    name: str
    usage: str
    purpose: str
    groups: dict  # title: [(option, description)]
    example: str


def help_text(*words):
    return subprocess.run(
        [*EMULATOR, PROGRAM, *words, "--help"], capture_output=True, text=True, check=True
    ).stdout


def command_names():
    return re.findall(r"^  ([a-z]+) ", help_text(), re.MULTILINE)


def read_help(name):
    head, *sections, example = help_text(name).split("\n\n")
    usage, purpose = head.splitlines()[:2]
    groups = {}
    for section in sections:
        title, *entries = re.split(r"\n  (?=-)", section)
        pairs = (re.split(r"\s{2,}", entry, maxsplit=1) for entry in entries)
        groups[title.rstrip(":")] = [(option, " ".join(text.split())) for option, text in pairs]
    example = example.splitlines()[1].strip()
    return Help(name, usage.removeprefix("Usage: "), purpose, groups, example)


def shared_groups(helps):
    """Gives the title, a sentence on where it applies, and the options of each shared group."""
    titles = dict.fromkeys(title for page in helps for title in page.groups if title != "Options")
    for title in titles:
        users = [page for page in helps if title in page.groups]
        yield title, f"For {', '.join(page.name for page in users)}.", users[0].groups[title]


def markdown(helps):
    def table(options):
        cells = [(option.replace("|", r"\|"), text) for option, text in options]
        rows = [f"| `{option}` | {text} |" for option, text in cells]
        return "\n".join(["| Option | Meaning |", "| --- | --- |", *rows])

    parts = []
    for page in helps:
        parts += [f"## {page.name}", page.purpose, f"```\n{page.usage}\n{page.example}\n```"]
        parts.append(table(page.groups["Options"]))
    parts.append("## Shared options")
    for title, users, options in shared_groups(helps):
        parts += [f"### {title}", users, table(options)]
    return "\n" + "\n\n".join(parts) + "\n\n"


def roff(helps):
    def text(words):
        return words.replace("-", r"\-")

    def entries(options):
        return [f'.TP\n.B "{text(option)}"\n{text(meaning)}' for option, meaning in options]

    lines = [".SH COMMANDS"]
    for page in helps:
        lines += [f'.SS "{text(page.usage)}"', text(page.purpose), *entries(page.groups["Options"])]
        lines += [".PP\nExample:\n.IP\n.EX", text(page.example), ".EE"]
    lines.append(".SH SHARED OPTIONS")
    for title, users, options in shared_groups(helps):
        lines += [f".SS {title}", users, *entries(options)]
    return "\n".join(lines) + "\n"


PAGES = {"doc/commands.md": markdown, "doc/starmeans.1": roff}


def renewed(page):
    lines = (ROOT / page).read_text().splitlines(keepends=True)
    first, last = (
        number for number, line in enumerate(lines) if "made from --help" in line.lower()
    )
    made = PAGES[page]([read_help(name) for name in command_names()])
    return "".join([*lines[: first + 1], made, *lines[last:]])


@pytest.mark.parametrize("page", PAGES)
def test_the_manual_lists_what_help_does(page):
    assert (ROOT / page).read_text() == renewed(page), "run: python3 tests/cli/test_manual.py"


def test_help_fits_a_terminal_and_its_examples_are_right_calls(starmeans):
    assert {"kmeans", "assign", "star", "pairs", "convert", "generate"} <= set(command_names())
    for name in command_names():
        options = help_text(name).split("\n\n")[1:-1]
        assert max(map(len, "\n".join(options).splitlines())) <= 80
        run = starmeans.run(*shlex.split(read_help(name).example)[1:])
        assert run.status == 0 or "No such file" in run.stderr, run.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["km"], ["kmeans"]),
        (["kmeans", "--me"], ["--metric", "--memory"]),
        (["star", "--metric", ""], ["cosine", "jaccard", "gower", "precomputed"]),
        (["kmeans", "--init", ""], ["kmeans++", "random"]),
        (["kmeans", "--weights", ""], []),
        (["help", "st"], ["star"]),
        (["tune", "--b"], ["--budgets", "--backends"]),
        (["tune", "-o", "sweep", "--", ""], ["kmeans", "star"]),
        (["tune", "--", "kmeans", "rows.npy", "--me"], ["--metric", "--memory"]),
    ],
)
@native_only
def test_completion(typed, offered):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _starmeans "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    words = ["bash", "-c", script, "bash", ROOT / "cli/starmeans.bash", PROGRAM, *typed]
    assert subprocess.check_output(words, text=True).split() == offered


if __name__ == "__main__":
    for manual_page in PAGES:
        (ROOT / manual_page).write_text(renewed(manual_page))
