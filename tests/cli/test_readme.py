"""The README's commands, as a newcomer would type them in a clone."""

import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_commands_run_in_order(starmeans):
    Path("doc").symlink_to(ROOT / "doc")
    blocks = (ROOT / "README.md").read_text(encoding="utf-8").split("```")[1::2]
    lines = "".join(blocks).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("starmeans ")]
    assert len(commands) >= 4
    for command in commands:
        starmeans(*command)
        assert Path(command[command.index("-o") + 1]).exists()
