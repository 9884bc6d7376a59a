"""API keys. The admin key is apart: it opens only the admin routes, and nothing else opens those."""

import hashlib
import hmac
import logging
from collections.abc import Callable, Iterable
from typing import Literal, TypeAlias

from ranvier.errors import SetupError, Unauthorised
from ranvier.settings import Settings

log = logging.getLogger(__name__)

Access: TypeAlias = Literal["open", "key", "admin"]
Guard: TypeAlias = Callable[[bytes], None]  # takes the Authorization header


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._admin = _digests([settings.admin_key] if settings.admin_key else [])
        self._users: list[bytes] = []
        self.refresh()

    def guard(self, access: Access) -> Guard | None:
        if access == "admin":
            return self._check_admin
        is_guarded = self._settings.api_keys or self._settings.api_keys_file
        return self._check_user if access == "key" and is_guarded else None

    def refresh(self) -> None:
        """Reads the key file again: a key on each line. An empty one lets nobody in."""
        file = self._settings.api_keys_file
        try:
            lines = map(str.strip, file.read_text(encoding="utf-8-sig").splitlines() if file else [])
        except (OSError, UnicodeError) as error:
            raise SetupError(f"cannot read {file} as UTF-8 text: {type(error).__name__}") from None
        listed = [key for line in lines if not line.startswith("#") for key in line.replace(",", " ").split()]
        self._users = _digests([*self._settings.api_keys, *listed])

    def _check_user(self, authorization: bytes) -> None:
        _check(authorization, self._users, "API key")

    def _check_admin(self, authorization: bytes) -> None:
        _check(authorization, self._admin, "admin key")


def _digests(keys: Iterable[str]) -> list[bytes]:
    """Compared in place of the keys, so that the time taken tells nothing even of their length."""
    return [hashlib.sha256(key.encode()).digest() for key in keys]


def _check(authorization: bytes, digests: list[bytes], kind: str) -> None:
    scheme, _, key = authorization.partition(b" ")
    given = hashlib.sha256(key.strip()).digest()
    if scheme.lower() != b"bearer" or not sum([hmac.compare_digest(given, digest) for digest in digests]):
        raise Unauthorised(f"missing or wrong {kind}; expected the header 'Authorization: Bearer KEY'")
