"""`frankie serve`, from whichever version PYTHONPATH names, and on DynamoDB if STACK is set."""

import os

from app import wiring
from app.aws.account import Account
from app.aws.stack import Stack
from app.store.dynamodb import DynamoStore
from handlers.cli.main import main

if "STACK" in os.environ:
    wiring.SqliteStore = lambda file: DynamoStore(Stack.named(Account(), os.environ["STACK"]))
main()
