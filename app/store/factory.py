"""Open the store that the operating commands read: a deployment's, or this machine's."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from app.settings import Settings
from app.store.sqlite import SqliteStore
from pipeline.ports.store import Store


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    if settings.aws_stack:
        with _deployed(settings.aws_stack) as store:
            yield store
    else:
        with closing(SqliteStore(settings.store_file)) as store:
            yield store


@contextmanager
def _deployed(name: str) -> Iterator[Store]:
    from app.aws.account import Account  # botocore is slow to import.
    from app.aws.stack import Stack
    from app.store.dynamodb import DynamoStore

    with closing(DynamoStore(Stack.named(Account(), name))) as store:
        yield store
