"""Paying a turn's dues at Stop, and drawing the consequence of each result."""

from __future__ import annotations

from .. import clock
from ..files import SECOND_NS
from ..notices import Notice, listing
from ..payment import costs
from ..payment.payer import rewrites
from ..payment.verdicts import Result
from .books import paused_until
from .paying import TurnObserver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..payment.bills import Bill
    from ..payment.findings import Reading
    from ..payment.runner import Runner
    from .books import Red
    from .dues import Dues
    from .judge import Judgement
    from .turn import Turn


class Reckoning(TurnObserver):
    def __init__(self, turn: Turn, dues: Dues, work: str) -> None:
        """`work` is a digest of the turn's own changes."""
        super().__init__(turn)
        self.dues, self.books, self.work = dues, dues.books, work
        self.notices: list[Notice] = []
        self.broken: list[tuple[Bill, Result, Judgement]] = []  # what the turn is to be blocked for
        self._doubted: set[tuple[str, int]] = set()
        self._proven = False

    def pay_all(self, deadline: clock.Deadline) -> None:
        turn = self.turn
        bills = self.dues.unknown()
        for bill in bills:  # before the runs, which may stir the environment that a baseline is looked up under
            self.dues.baseline(bill)
        results = {bill.contract.name: Result(outcome="deferred") for bill in bills}
        if startable := [bill for bill in bills if not costs.of(turn.store, bill.contract).bars(turn.state.budget)]:
            paid, self.notices = self.pay(startable, deadline, "stop", self._oldest_debt(startable, deadline))
            results |= paid
        for bill in bills:
            self._conclude(bill, results[bill.contract.name])

    def review(self, bill: Bill, result: Result, runner: Runner) -> bool:
        """A regression is run a second time if that leaves time to check a repair, and then makes room for one."""
        if result.outcome != "red" or not result.reading or self._judge(bill, result.reading).code != "regression":
            return False
        if (run := (bill.contract.name, result.content)) not in self._doubted:
            self._doubted.add(run)
            if self.work != self.turn.state.blocked_content and runner.deadline.left() > 2 * result.elapsed + 0.1:
                return True
        if not self._proven and not self._why_not_blocked(bill):
            self._proven = True
            runner.deadline.at -= runner.deadline.left() / 2
        return False

    def block(self) -> tuple[str, list[Notice]]:
        """Put the block on record. Return its reason, and what to tell the user if that record is lost."""
        from . import wording

        state, store = self.turn.state, self.turn.store
        names = [bill.contract.name for bill, _, _ in self.broken]
        state.blocks += 1
        state.all_blocks += 1
        state.blocked_content, state.blocked_for = self.work, sorted({*state.blocked_for, *names})
        shown = [
            (bill.contract, self.dues.own_paths(bill), "\n".join(f.text for f in new) or result.output, bool(new))
            for bill, result, judgement in self.broken
            for new in [judgement.findings]
        ]
        reason = wording.reason(shown, store)
        store.record("block", contracts=names[:5], count=len(names))
        store.put("last-block", "", {"at": clock.now(), "contracts": names, "reason": reason})
        text = "{} was broken by this turn. It was not blocked, because the block could not be recorded."
        return reason, [Notice(code="regression", subject=name, text=text.format(name), about=None) for name in names]

    def _oldest_debt(self, bills: Sequence[Bill], deadline: clock.Deadline) -> str:
        """Of those that may fit: one that is never started would keep the place for ever."""
        debts, store = self.books.debts, self.turn.store
        owed = [bill for bill in bills if bill.contract.name in debts]
        estimates = {b.contract.name: costs.of(store, b.contract).estimate(b.contract, len(b.files)) for b in owed}
        fitting = [name for name, estimate in estimates.items() if (estimate or 0) <= deadline.left()]
        return min(fitting, key=lambda name: debts[name].waiting_since, default="")

    def _conclude(self, bill: Bill, result: Result) -> None:
        contract, name = bill.contract, bill.contract.name
        if result.outcome == "green":
            self.books.mark_green(name, bill.files)
            self.books.forgive(name)
            return
        from . import wording

        if result.outcome == "red" and result.reading:
            if clock.interrupted():  # no reply will be read, so the next Stop has to find this out again
                self.dues.defer(bill, "interrupted")
                return
            self._red(bill, result, result.reading)
        elif result.outcome == "flaky":
            self.notices.append(wording.flaky(contract))
        elif result.outcome == "cannot-run":
            self.notices.append(wording.cannot_run(contract, result))
        else:
            cost = costs.of(self.turn.store, contract)
            notice = wording.unpaid(contract, result, cost, self.turn.state.budget, len(bill.files), self.work)
            notice = rewrites(name, contract.source, contract.terms) if cost.retired == "rewrites" else notice
            self.notices.append(notice)
            self.dues.defer(bill, notice.code, started=result.outcome != "deferred")
            return
        self.books.forgive(name)

    def _red(self, bill: Bill, result: Result, reading: Reading) -> None:
        from . import evidence, wording
        from .judge import judge

        name, opened, baseline = bill.contract.name, self.turn.state.opened, self.dues.baseline(bill)
        changes = evidence.gather(self.turn, bill, baseline, reading)
        judgement = judge(baseline, reading, changes)
        debt, record = self.books.debts.get(name), self._record(bill, judgement)
        late = judge(debt.baseline, reading, evidence.moves(self.turn)) if debt and debt.turn != opened else None
        code, detail, broken_by = str(judgement.code), "", None
        if code == "regression":
            why_not, broken_by = self._why_not_blocked(bill), opened
            detail = why_not and f"was broken by this turn. It was not blocked, because {why_not}"
        elif debt and late and late.code == "regression":
            code, broken_by = "regression", debt.turn
            detail = f"was broken by the turn of {clock.moment(debt.turn)}, or since, and could not be checked then"
        elif code == "foreign":
            detail = listing(sorted(changes.foreign) or ["files that were saved while it ran"])
        elif record and record.broken_by and record.broken_by != opened:
            code, detail = "still-red", clock.moment(record.since)
        elif late and code == "unproven":
            code = late.code

        self.books.mark_red(bill, result, broken_by)
        if code == "regression" and not detail:
            self.broken.append((bill, result, judgement))
        else:
            self.notices.append(wording.red(code, bill.contract, result, detail, self.turn.store))

    def _record(self, bill: Bill, judgement: Judgement) -> Red | None:
        """The red that is on record for a contract, less what this turn has shown to be over."""
        name, baseline = bill.contract.name, self.dues.baseline(bill)
        if record := self.books.reds.get(name):
            if baseline and baseline.green and not bill.files and record.since * SECOND_NS < baseline.taken:
                self.books.mark_green(name)
            elif judgement.code == "inherited" and record.broken_by == self.turn.state.opened:
                self.books.acquit(name)
        return self.books.reds.get(name)

    def _judge(self, bill: Bill, reading: Reading) -> Judgement:
        from . import evidence
        from .judge import judge

        baseline = self.dues.baseline(bill)
        return judge(baseline, reading, evidence.gather(self.turn, bill, baseline, reading))

    def _why_not_blocked(self, bill: Bill) -> str:
        state, settings = self.turn.state, self.turn.terms.settings
        reasons = (
            (self.dues.plan.stops, "the work is stopped"),
            (bill.contract.on_fail != "Block", 'its terms say on_fail = "Warn"'),
            (paused_until(self.turn.store), "the gate is paused"),
            (not settings.valid, "hooks.toml is invalid"),
            (self.work == state.blocked_content, "nothing has changed since the last block"),
            (state.blocks >= settings.max_blocks, f"max_blocks is {settings.max_blocks}"),
        )
        return next((reason for applies, reason in reasons if applies), "")
