"""The job's Status as plain numbers, for a logger."""

import re
from typing import Any

from rankbar import _job


def metrics() -> dict[str, float]:
    """The job's ETA, rates, waiting share and slowest rank, as a flat dict for any logger.

    A number that is not known is left out. Only rank 0 knows them, so on other ranks it is empty.
    """
    return numbers_in(_job.status())


def numbers_in(status: dict[str, Any]) -> dict[str, float]:
    if not (use := status["time_use"]):
        return {}
    running = [bar for bar in status["bars"] if bar["state"] == "running"]
    timed = [each for each in (status, *running) if each["eta"] is not None]
    last = max(timed, key=lambda each: (each is status, each["eta"]), default={})
    numbers = {
        "eta_seconds": last.get("eta"),
        "eta_low_seconds": last.get("eta_low"),
        "eta_high_seconds": last.get("eta_high"),
        "time_left_seconds": status["time_left"],
        "waiting_share": use["waiting_share"],
        "slowest_rank": use["slowest_rank"],
        "alerts": len(status["alerts"]),
    }
    for bar in running:
        numbers[f"{_key(bar['name'])}/fraction"] = bar["fraction"]
        rates = {name: each["rate"] for name, each in bar["counters"].items()}
        for unit, rate in (rates | {bar["unit"]: bar["rate"]}).items():
            numbers[f"{_key(bar['name'])}/{_key(unit)}_per_second"] = rate
    return {f"rankbar/{name}": value for name, value in numbers.items() if value is not None}


def _key(name: str) -> str:
    """MLflow refuses most other characters."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)
