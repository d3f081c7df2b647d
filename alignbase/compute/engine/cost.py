"""What a step of a run is expected to take.

Times are in processor seconds on the machine that docs/scale.md names. `benchmarks/scale.py` sets the
estimates against real runs.
"""

from dataclasses import dataclass, replace

GB = 1e9
DOUBLE_OPERATIONS_A_SECOND = 40e9
BYTES_A_SECOND = 150e6


@dataclass(frozen=True)
class Cost:
    """One step: its seconds on this machine, the bytes that it holds and stores, and how to make it smaller.

    `scratch` is disk that it gives back.
    """

    step: str
    seconds: float
    memory: float = 0
    disk: float = 0
    scratch: float = 0
    remedy: str = ""

    def repeated(self, times: float) -> "Cost":
        """Return the cost of doing it several times, one after another."""
        return replace(self, seconds=times * self.seconds, disk=times * self.disk)
