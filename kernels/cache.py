"""Where compiled kernels are kept. Numba's own cache passes over a read-only folder, and raises on a broken file."""

import contextlib
import os
import pickle
import zlib
from collections.abc import Iterator
from typing import Any

from numba.core import caching, config, serialize
from numba.core.runtime import rtsys


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """A kernel's cache. It writes to the first writable one of Numba's folders, and also reads read-only ones."""

    cache_path: str | None = None  # the folder that holds the kernel, once one does
    place = ""  # which of Numba's folders that is

    def __init__(self, function: Any) -> None:
        self._function = function

    def _folders(self) -> Iterator[Any]:
        """NUMBA_CACHE_DIR, the folder beside the source, and the user's own."""
        locators = caching.CacheImpl._locator_classes[:3]  # their names differ among versions of Numba
        for locator in locators if config.CACHE_DIR else locators[1:]:
            yield _folder(locator, self._function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all that it can compile, which machine code has no use for.
        rtsys.initialize(context)
        past_writable = False
        for folder in self._folders():
            if past_writable and (not os.path.isdir(folder.cache_path) or _is_writable(folder)):
                continue
            with contextlib.suppress(Exception):  # unpickling a broken file can raise anything
                if (compiled := folder._load_overload(signature, context)) is not None:
                    self._found_in(folder)
                    return compiled
            past_writable = past_writable or _is_writable(folder)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if (folder := next(filter(_is_writable, self._folders()), None)) is None:
            return
        with contextlib.suppress(OSError):  # a full disk
            try:
                folder.save_overload(signature, compiled)
            except Exception:  # a broken index
                folder.flush()
                folder.save_overload(signature, compiled)
            self._found_in(folder)

    def _found_in(self, folder: Any) -> None:
        self.cache_path = folder.cache_path
        self.place = folder.place


def _is_writable(folder: Any) -> bool:
    try:
        folder._impl.locator.ensure_cache_path()
    except OSError:
        return False
    return True


def _folder(locator: Any, function: Any) -> Any:
    """Numba's cache of `function` in one of its folders, be that writable or not."""

    class Locator(locator):  # type: ignore[misc]
        @classmethod
        def from_function(cls, function: Any, file: str) -> Any:
            return cls(function, file)

        def get_source_stamp(self) -> int:
            """The files' names hold a hash of the source. Its time of change would not survive making an image."""
            return 0

    class Contents(_Checksummed):
        _locator_classes = (Locator,)

    class Folder(caching.FunctionCache):  # type: ignore[misc]
        _impl_class = Contents
        place = locator.__name__

    return Folder(function)


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Damaged machine code would load, and then crash the process."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        payload = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(payload), payload

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, payload = stored
        return super().rebuild(context, pickle.loads(payload)) if zlib.crc32(payload) == checksum else None
