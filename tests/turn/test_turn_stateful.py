"""Random days in a real repository, against a model that knows only who wrote each bug.

Each bug is a line with a name of its own, so a block's reason shows whose bugs it is about.
"""

import itertools
import re
import tempfile

from harness import NO_BUG
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from scenes import Agent, Repo, opaque

PATHS = st.sampled_from(["src/app.py", "src/lib.py", "src/new.py"])
DEEDS = st.sampled_from(["break", "fix", "extend"])
TOOLS = st.sampled_from(["edit", "plain shell", "opaque shell"])
BUG = re.compile(r"BUG [g-p]+")
LETTERS = str.maketrans("0123456789", "ghijklmnop")  # findings that differ only in a number are taken to be the same


class Day(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.numbers = itertools.count()
        self.next_turn()

    def teardown(self):
        self.scratch.cleanup()

    def next_turn(self):
        self.own = set()  # the bugs that this turn wrote
        self.excusable = set()  # those that a person wrote where the hook cannot tell them from the turn's
        self.unreturned = set()  # the paths of edits that had no after-tool event
        self.provable = True  # nothing has happened that lets the gate give a notice in place of a block
        self.blocks = 0

    @initialize(max_blocks=st.integers(1, 2), is_failing=st.booleans())
    def set_up(self, max_blocks, is_failing):
        self.project, self.max_blocks = Repo(self.scratch.name), max_blocks
        self.saved, self.saves = self.project.scratch / "saved", 0
        saves = (
            "if test -e ../saved; then cat ../saved > $(cat ../where); rm ../saved; fi"  # as a person's editor would
        )
        self.project.gate(self.project.contract("no-bug", f"{saves}; {NO_BUG}"), max_blocks=max_blocks)
        self.agent = Agent(self.project)
        if is_failing:
            self.project.write("src/lib.py", self.draft("src/lib.py", "break", set()))

    def draft(self, path, deed, bugs):
        """The file's next content. A new bug is added to `bugs`."""
        lines = self.project.read(path).splitlines() if (self.project.root / path).exists() else []
        if deed == "fix":
            lines = [line for line in lines if not BUG.match(line)]
            self.provable = False  # a line that is gone may be taken for the one that has come
        lines.append(f"{'BUG' if deed == 'break' else 'line'} {str(next(self.numbers)).translate(LETTERS)}")
        bugs.update(BUG.findall(lines[-1]))
        return "".join(f"{line}\n" for line in lines)

    def present(self):
        return {bug for file in (self.project.root / "src").iterdir() for bug in BUG.findall(file.read_text())}

    @rule(tool=TOOLS, path=PATHS, deed=DEEDS)
    def write(self, tool, path, deed):
        content = self.draft(path, deed, self.own)
        if tool == "edit":
            self.agent.edit(path, content)
        else:
            command = f"printf '{content}' > {path}"
            self.agent.shell(command if tool == "plain shell" else opaque(command))
            self.provable &= tool == "plain shell"

    @rule(path=PATHS, deed=DEEDS)
    def edit_by_hand(self, path, deed):
        self.agent.shell("ls")  # until the next event, the file of an edit may be with the host's formatter
        self.project.write(path, self.draft(path, deed, self.excusable if path in self.unreturned else set()))
        self.provable = False

    @rule(by_hand=st.booleans())
    def commit(self, by_hand):
        (self.project.sh if by_hand else self.agent.shell)("git add -A && git commit -q --allow-empty -m work")

    @rule(path=PATHS, deed=DEEDS, lands=st.booleans())
    def interrupt_an_edit(self, path, deed, lands):
        self.agent.before("Write", file_path=str(self.project.root / path))
        if lands:
            self.project.write(path, self.draft(path, deed, self.own))
        self.unreturned.add(path)
        self.agent.prompt("No, wait.")
        self.blocks = 0

    @rule(in_one_command=st.booleans())
    def stash_and_pop(self, in_one_command):
        if self.project.sh("git status --porcelain").stdout:
            commands = ["git stash -qu", "git stash pop -q"]
            for command in ["; ".join(commands)] if in_one_command else commands:
                self.agent.shell(command)

    @rule(path=PATHS)
    def break_in_another_worktree(self, path):
        """By another agent, in a worktree that lies inside this one."""
        name = f"side{next(self.numbers)}"
        self.project.sh(f"echo /.worktrees >> .git/info/exclude && git worktree add -q .worktrees/{name}")
        Agent(self.project, name, self.project.root / ".worktrees" / name).edit(path, "BUG g\nBUG h\n")

    @rule(path=PATHS)
    def save_during_a_run(self, path):
        """It switches no check off, so the turns after it are held to the same rules."""
        self.write("edit", "src/app.py", "extend")
        self.provable, self.saves = False, self.saves + 1
        if self.saves == 1:
            self.project.write(self.saved, self.draft(path, "extend", set()))
            self.project.write(self.saved.with_name("where"), path)
        self.stop()
        self.saved.unlink(missing_ok=True)

    @rule(path=PATHS, attempts=st.integers(1, 3))
    def flounder(self, path, attempts):
        for _ in range(attempts):
            self.write("edit", path, "break")
            self.stop()

    @rule()
    def stop(self):
        answer, present = self.agent.stop(), self.present()
        if answer.blocked:
            shown = set(BUG.findall(answer.reason))
            assert shown and shown <= present & (self.own | self.excusable), "a block without a cause in the turn"
            self.blocks += 1
            assert self.blocks <= self.max_blocks, "more blocks than max_blocks"
            self.provable = False
            return
        if present & self.own:
            assert "job/no-bug" in answer.to_user, "a break was neither blocked nor named"
            assert not self.provable, "a plain break was not blocked"
        self.next_turn()


TestDay = Day.TestCase
TestDay.settings = settings(max_examples=10, stateful_step_count=14)
