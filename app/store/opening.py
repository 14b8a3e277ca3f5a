"""The store that the operating commands read."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from app.settings import Settings
from app.store.sqlite import SqliteStore
from pipeline.ports.store import Store


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    with closing(SqliteStore(settings.store_file)) as store:
        yield store
