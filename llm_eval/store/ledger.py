"""An index of a run's logs, of a few bytes a sample: which samples exist, and where each chain's pieces lie."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from llm_eval.errors import SamplingError
from llm_eval.records import Chain, ChainId, Cut, Piece
from llm_eval.settings import MAX_N
from llm_eval.store.grids import Grid
from llm_eval.store.log import decode, read_log

RECENT_BYTES = 2**22  # Cuts mostly follow their chain closely. For the others it is read again.
_LOG_SPAN = 2**48  # A record's place is its log's number times this, plus its offset.


class SampleSet:
    """A set of samples, at one byte each."""

    def __init__(self) -> None:
        self._cells: defaultdict[tuple[str, int], bytearray] = defaultdict(bytearray)

    def __len__(self) -> int:
        return sum(cell.count(1) for cell in self._cells.values())

    def problems(self) -> set[str]:
        return {problem for problem, _ in self._cells}

    def has(self, problem: str, budget: int, index: int) -> bool:
        cell = self._cells.get((problem, budget), b"")
        return index < len(cell) and cell[index] == 1

    def add(self, problem: str, budget: int, index: int) -> bool:
        """Return whether the sample is new."""
        cell = self._cells[problem, budget]
        if index >= len(cell):
            cell += bytes(index + 1 - len(cell))
        new = not cell[index]
        cell[index] = 1
        return new

    def add_grid(self, grid: Grid) -> None:
        for key, indices in _cells(grid):
            cell = self._cells[key]
            cell += bytes(max(0, grid.n - len(cell)))
            cell[indices] = b"\1" * len(cell[indices])

    def count_missing(self, grid: Grid) -> int:
        return grid.size - sum(self._cells.get(key, b"")[indices].count(1) for key, indices in _cells(grid))

    def lacking(self, name: ChainId, budgets: Sequence[int]) -> list[int]:
        return [budget for budget in budgets if not self.has(name.problem, budget, name.sample)]


def _cells(grid: Grid) -> Iterator[tuple[tuple[str, int], slice]]:
    for problem in grid.problems:
        indices = grid.indices(problem)
        for budget in grid.budgets:
            yield (problem, budget), slice(indices.start, indices.stop, indices.step)


class Ledger:
    """What some logs held when they were read, in order. A chain can start in one and go on in a later one."""

    def __init__(self, logs: Sequence[Path]) -> None:
        self.logs, self.samples = logs, SampleSet()
        self.intact = [0] * len(logs)  # Each log's length, without a torn end.
        self.tokens = [0] * len(logs)  # The generated tokens that each log holds.
        self.continued: set[tuple[int, int]] = set()  # Pairs of logs, of which the second adds to the first's chains.
        self.apart = False  # Some samples are replies of their own, and not cuts of a chain.
        # Pieces are numbered from 1, and each chain's form a list that is linked from its latest.
        self._latest: defaultdict[tuple[str, int | None], array[int]] = defaultdict(lambda: array("I"))
        self._places, self._previous = array("q", [0]), array("I", [0])
        for number in range(len(logs)):
            self._scan(number)

    def chain(self, name: ChainId, before: int = 2**63) -> Chain:
        """Read a chain's pieces from disk, as far as a place."""
        latest, places = self._latest.get((name.problem, name.prompted), ()), []
        piece = latest[name.sample] if name.sample < len(latest) else 0
        while piece:
            places.append(self._places[piece])
            piece = self._previous[piece]
        chain = Chain()
        for place in reversed(places):
            if place < before:
                number, offset = divmod(place, _LOG_SPAN)
                with self.logs[number].open("rb") as log:
                    log.seek(offset)
                    chain.apply(decode(log.readline()))
        return chain

    def texts(self) -> Iterator[tuple[Cut, str]]:
        """Yield each sample with its chain's text as far as the cut, in the order of the logs."""
        recent: dict[ChainId, str] = {}
        older: dict[ChainId, str] = {}
        held = 0
        for number, log in enumerate(self.logs):
            for record, start, end in read_log(log):
                if end > self.intact[number]:
                    break
                text = record.text
                if record.keep:
                    known = recent.get(record.chain) or older.get(record.chain)
                    text = (known or self.chain(record.chain, number * _LOG_SPAN + start).text)[: record.keep] + text
                if isinstance(record, Piece):
                    recent[record.chain] = text
                    held += len(text) + 200
                    if held > RECENT_BYTES:
                        recent, older, held = {}, recent, 0
                else:
                    yield record, text

    def _scan(self, number: int) -> None:
        log, first, tokens, end = self.logs[number], len(self._places), 0, 0
        for record, start, end in read_log(log):  # noqa: B007
            problem, index, prompted = record.chain
            if not 0 <= index < MAX_N:
                raise SamplingError(f"{log} has a sample numbered {index}, which no run can have.")
            latest = self._latest[problem, prompted]
            if index >= len(latest):
                latest.frombytes(bytes(latest.itemsize * (index + 1 - len(latest))))
            if record.keep and not latest[index]:
                raise SamplingError(
                    f"{log} continues a chain of {problem!r} whose start is elsewhere. Give the whole run's folder."
                )
            if 0 < latest[index] < first:
                self.continued.add((self._places[latest[index]] // _LOG_SPAN, number))
            if isinstance(record, Piece):
                self._previous.append(latest[index])
                latest[index] = len(self._places)
                self._places.append(number * _LOG_SPAN + start)
                tokens += len(record.ids)
            elif not self.samples.add(problem, record.budget, index):
                raise SamplingError(f"{log} repeats sample {index} of {problem!r} at budget {record.budget}.")
            elif record.apart:
                tokens += record.tokens
                self.apart = True
            elif record.forced:
                tokens += record.tokens - record.budget
        self.intact[number], self.tokens[number] = end, tokens
