"""Verdicts, kept under everything that they are known to depend on."""

from msgspec.structs import replace

from ..base import clock, codec
from ..repo.snapshot import Snapshot
from ..state import tables
from ..state.records.contracts import Verdict
from ..state.store import Store
from ..terms.model import Contract
from ..terms.planner import Planner
from ..terms.scope import Paths
from .bills import WHOLE, Bill
from .results import Result
from .surroundings import Surroundings

LIFE = tables.VERDICT.age


class Cache:
    def __init__(self, store: Store, planner: Planner) -> None:
        self.store, self.settings, self.surroundings = store, planner.terms.settings, Surroundings(planner)
        self._contracts = planner.terms.contracts
        self._contents: list[tuple[Snapshot, Paths, dict[str, str]]] = []  # each with its paths, and digests of some

    def key(self, contract: Contract, snapshot: Snapshot, part: str = WHOLE, sign: str = "") -> str:
        """`sign` stands for the surroundings; by default, the present ones."""
        if not (known := next((each for each in self._contents if each[0] is snapshot), None)):
            self._contents.append(known := (snapshot, Paths(snapshot.changes), {}))
        _, changed, digests = known
        patterns = repr((not part and contract.scopes, contract.inputs, contract.scripts))
        if patterns not in digests:
            paths = changed.supporting(contract) if part else changed.read_by(contract)
            content = [(path, snapshot.changes[path]) for path in paths]
            digests[patterns] = codec.digest(snapshot.anchor, snapshot.extent, content)
        sign = sign or self.surroundings.sign(contract)
        return codec.digest(contract.terms, sign, digests[patterns], part, snapshot.changes.get(part))

    def key_of_passes(self, contract: Contract, snapshot: Snapshot, sign: str = "") -> str:
        """A test's pass has no place for the variables that it ran under, as a verdict has, so its key holds them."""
        return codec.digest(self.key(contract, snapshot, sign=sign), self.surroundings.variables(contract))

    def get(self, contract: Contract, snapshot: Snapshot, part: str = WHOLE, sign: str = "") -> Verdict | None:
        verdict = self.store.get(tables.VERDICT, self.key(contract, snapshot, part, sign)) if contract.cache else None
        return verdict if verdict and abs(clock.now() - verdict.at) < LIFE else None

    def selecting(self, contract: Contract) -> Contract | None:
        """The contract whose record of reach a whole run of this one's command fills in."""
        alike = (each for each in self._contracts if (each.run, each.dir) == (contract.run, contract.dir))
        return next((each for each in (contract, *alike) if each.select), None)

    def green_parts(self, bill: Bill, snapshot: Snapshot) -> list[str]:
        verdicts = ((part, self.get(bill.contract, snapshot, part)) for part in bill.parts)
        return [part for part, verdict in verdicts if verdict and verdict.green]

    def keep(self, bill: Bill, result: Result, snapshot: Snapshot) -> None:
        """Of a run that ended, on content that held still. A flaky one takes away what was known."""
        if not bill.contract.cache or result.cover.kind == "tests":
            return
        variables = self.surroundings.variables(bill.contract)
        for part, verdict in result.verdicts(bill.parts).items():
            if result.outcome == "flaky" or not verdict.pooled:
                key = self.key(bill.contract, snapshot, part)
                self.store.put(
                    tables.VERDICT, key, None if result.outcome == "flaky" else replace(verdict, variables=variables)
                )
