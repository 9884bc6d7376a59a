"""API keys. The admin key is apart: it opens only the admin routes, and nothing else opens those."""

import hashlib
import hmac
from collections.abc import Callable, Iterable
from typing import Literal

from ranvier.errors import SetupError, Unauthorised
from ranvier.files import read_text
from ranvier.settings import Settings

type Access = Literal["open", "key", "admin"]
type Guard = Callable[[bytes], None]  # takes the Authorization header


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._admin = _digests([settings.admin_key] if settings.admin_key else [])
        self._users = _digests(settings.api_keys)

    def guard(self, access: Access) -> Guard | None:
        if access == "admin":
            return self._check_admin
        is_guarded = self._settings.api_keys or self._settings.api_keys_file
        return self._check_user if access == "key" and is_guarded else None

    def refresh(self) -> None:
        """Reads the key file: a key on each line. One that is empty, missing or garbled lets nobody in."""
        file, listed = self._settings.api_keys_file, []
        try:
            lines = [line.strip() for line in (read_text(file) if file else "").splitlines()]
            found = [key for line in lines if not line.startswith("#") for key in line.replace(",", " ").split()]
            if not all(map(str.isprintable, found)):
                raise UnicodeError
            listed = found
        except (OSError, UnicodeError) as error:
            why = getattr(error, "strerror", "it is not UTF-8 text")
            raise SetupError(f"no key of {file} is valid, since it cannot be read: {why}") from None
        finally:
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
