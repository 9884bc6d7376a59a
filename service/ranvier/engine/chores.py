"""Background work that goes on whatever fails, and never fails in silence."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from inspect import isawaitable

from ranvier.errors import SetupError

log = logging.getLogger(__name__)


async def repeat(chore: Callable[[], Awaitable[float | None] | None], seconds: float) -> None:
    """A chore may ask for a longer pause. A failure is logged once, rather than on every try, and so is its end."""
    complaint = None
    while True:
        pause = None
        try:
            if isawaitable(done := chore()):
                pause = await done
        except Exception as error:
            is_expected = isinstance(error, SetupError | OSError)
            if complaint != (complaint := str(error) if is_expected else f"a background task failed: {error!r}"):
                log.error("%s", complaint, exc_info=not is_expected)
        else:
            if complaint:
                log.info("no longer so: %s", complaint)
            complaint = None
        await asyncio.sleep(max(seconds, pause or 0))
