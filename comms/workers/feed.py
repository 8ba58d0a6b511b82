"""Read the server-sent events that a host offers on loopback, beside its output."""

import asyncio
import contextlib
import http.client
import threading
from collections.abc import Callable

from comms.hosts.headless import Failure, Feed

_DATA = b"data:"


async def follow(feed: Feed, hear: Callable[[bytes], None], lost: Callable[[], None]) -> None:
    """Returns once it listens. Each event's data then goes to `hear`, until the host closes it."""
    try:
        response = await asyncio.to_thread(_open, feed)
    except (OSError, http.client.HTTPException) as error:
        raise Failure("Its host's events cannot be read.", str(error)) from None
    loop = asyncio.get_running_loop()

    def read() -> None:
        with contextlib.suppress(RuntimeError):  # the supervisor's loop has closed
            with contextlib.suppress(OSError, http.client.HTTPException), response:
                for line in response:
                    if line.startswith(_DATA):
                        loop.call_soon_threadsafe(hear, line.removeprefix(_DATA))
            loop.call_soon_threadsafe(lost)

    threading.Thread(target=read, daemon=True).start()


def _open(feed: Feed) -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection("127.0.0.1", feed.port)
    connection.request("GET", feed.path, headers=feed.headers)
    response = connection.getresponse()
    if response.status != 200:
        raise http.client.HTTPException(f"It answered {response.status} {response.reason}.")
    return response
