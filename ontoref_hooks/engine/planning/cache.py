"""Results on record, kept under everything that they are known to depend on."""

from msgspec.structs import replace

from ...base import clock, codec
from ...repo.snapshot import Snapshot
from ...state import tables
from ...state.records.checks import RecordedResult
from ...state.records.results import WHOLE, Answer, Outcome, Result, Review
from ...state.store import Store
from ...terms.model import Contract
from ...terms.patterns import Paths
from ...terms.planner import Planner
from ..running import results
from .checks import Check, Task
from .environment import Environment

LIFE = tables.RESULT.age


class Cache:
    def __init__(self, store: Store, planner: Planner) -> None:
        self.store = store
        self.terms = planner.terms
        self.settings = planner.terms.settings
        self.environment = Environment(planner)
        self._contents: dict[int, tuple[Snapshot, Paths, dict[str, str]]] = {}  # by the snapshot's identity

    def key(self, contract: Contract, snapshot: Snapshot, part: str = WHOLE, fingerprint: str = "") -> str:
        """Return the key of a result. `fingerprint` stands for the environment; by default, the present one."""
        fingerprint = fingerprint or self.environment.fingerprint(contract)
        content = self._digest_of_content(contract, snapshot, part)
        return codec.digest(contract.terms, fingerprint, content, part, snapshot.changes.get(part))

    def _digest_of_content(self, contract: Contract, snapshot: Snapshot, part: str) -> str:
        """Contracts with the same patterns share the work."""
        if id(snapshot) not in self._contents:
            self._contents[id(snapshot)] = snapshot, Paths(snapshot.changes), {}
        _, changed, digests = self._contents[id(snapshot)]
        patterns = repr((not part and contract.scopes, contract.inputs, contract.scripts))
        if patterns not in digests:
            paths = changed.supporting(contract) if part else changed.read_by(contract)
            content = [(path, snapshot.changes[path]) for path in paths]
            digests[patterns] = codec.digest(snapshot.anchor, snapshot.extent, content)
        return digests[patterns]

    def key_of_tests(self, contract: Contract, snapshot: Snapshot, fingerprint: str = "") -> str:
        """Return the key under which the results of single tests are recorded, or "" if they may not be.

        A test's result has no place for the variables that it ran under, so its key holds them.
        """
        if not contract.cache:
            return ""
        key = self.key(contract, snapshot, WHOLE, fingerprint)
        return codec.digest(key, self.environment.digest_of_variables(contract))

    def get(
        self, contract: Contract, snapshot: Snapshot, part: str = WHOLE, fingerprint: str = ""
    ) -> RecordedResult | None:
        if not contract.cache:
            return None
        found = self.store.get(tables.RESULT, self.key(contract, snapshot, part, fingerprint))
        return found if found and abs(clock.now() - found.at) < LIFE else None

    def get_all(
        self, contract: Contract, snapshot: Snapshot, parts: list[str], fingerprint: str
    ) -> RecordedResult | None:
        """Return one result for some parts together, if each of them is on record."""
        found = [result for part in parts if (result := self.get(contract, snapshot, part, fingerprint))]
        if not parts or len(found) < len(parts):
            return None
        failed = [result for result in found if not result.passed]
        are_all_read = all(result.findings for result in failed)
        return RecordedResult(
            passed=not failed,
            findings=[key for result in failed for key in result.findings] if are_all_read else [],
            complete=all(result.complete for result in failed),
            at=min(result.at for result in found),
            variables=min(result.variables for result in found),
        )

    def passed_parts(self, check: Check, snapshot: Snapshot) -> list[str]:
        recorded = {part: self.get(check.contract, snapshot, part) for part in check.parts}
        passes = {part: result for part, result in recorded.items() if result and result.passed}
        return [part for part, result in passes.items() if self._holds_here(check.contract, result)]

    def _holds_here(self, contract: Contract, found: RecordedResult | Answer) -> bool:
        """Tell whether a result may stand for a run of this process.

        The background keeps the variables of the session that started it, and a test that it skipped for want of one
        may run here.
        """
        return not found.from_copy or found.variables == self.environment.digest_of_variables(contract)

    def keep(self, check: Check, result: Result, snapshot: Snapshot, *, from_copy: bool = False) -> None:
        """Record the result of a run on content that held still. A flaky one takes away what was known."""
        contract = check.contract
        if not contract.cache or not result.outcome.is_conclusive:
            return
        if result.made_of == "tests" and not (results.is_complete(result) and result.outcome is Outcome.PASSED):
            return
        variables = self.environment.digest_of_variables(contract)
        for part, recorded in results.by_part(result, check.parts).items():
            kept = None
            if result.outcome is not Outcome.FLAKY:
                kept = replace(recorded, variables=variables, from_copy=from_copy)
            self.store.put(tables.RESULT, self.key(contract, snapshot, part), kept)

    def key_of_answer(self, task: Task) -> str:
        """Return the key for what holds of one check, on one content, against one earlier content."""
        assert task.own_suspect
        contract, changes = task.check.contract, task.own_suspect.changes
        before = [(path, changes.before.get(path)) for path in changes.own.read_by(contract)]
        content = self.key(contract, changes.present)
        return codec.digest(contract.name, content, before, task.paths)

    def key_of_review(self, task: Task) -> str:
        """Return the key under which a task's review is kept.

        A review also goes by the changes outside the check's scope, and by whether the check has blocked.
        """
        assert task.own_suspect
        return codec.digest(
            self.key_of_answer(task), task.own_suspect.changes.digest, task.has_blocked, task.blocked_for
        )

    def review(self, task: Task) -> Review | None:
        """Return the review that the background or `check` has left for a task."""
        return self.store.get(tables.REVIEW, self.key_of_review(task))

    def answer(self, task: Task) -> Answer | None:
        """Return the answer that the background or `check` has left for a task."""
        if not task.own_suspect or not task.check.contract.cache:
            return None
        answer = self.store.get(tables.ANSWER, self.key_of_answer(task))
        if answer and self._holds_here(task.check.contract, answer):
            return answer
        return None

    def keep_answer(self, task: Task, answer: Answer | None) -> None:
        if not task.own_suspect:
            return
        if answer:
            answer = replace(answer, result=replace(answer.result, reading=None, output=answer.result.output[-20_000:]))
            answer.variables = self.environment.digest_of_variables(task.check.contract)
        self.store.put(tables.ANSWER, self.key_of_answer(task), answer)
