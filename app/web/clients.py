"""Tells clients apart, and limits how often each may ask."""

import ipaddress
import time
from collections.abc import Callable
from functools import lru_cache

from fastapi import Request

MAX_CLIENTS = 50_000


def client_of(request: Request) -> str:
    """Its address, as a trusted proxy reported it if there is one."""
    return _subscriber(request.client.host) if request.client else ""


@lru_cache(maxsize=1024)
def _subscriber(host: str) -> str:
    """An IPv6 subscriber has a whole /64 to choose from."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host[:64]
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


class RateLimit:
    """A token bucket for each client, holding a minute's worth."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_minute, self._clock = per_minute, clock
        self._buckets: dict[str, tuple[float, float]] = {}
        """Tokens and when they were counted; the longest idle first."""

    def allows(self, client: str) -> bool:
        now = self._clock()
        tokens, counted = self._buckets.pop(client, (self._per_minute, now))
        tokens = min(self._per_minute, tokens + (now - counted) * self._per_minute / 60)
        allowed = tokens >= 1
        self._buckets[client] = (tokens - allowed, now)
        if len(self._buckets) > MAX_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        return allowed
