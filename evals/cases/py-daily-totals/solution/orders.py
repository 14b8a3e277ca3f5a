from collections import namedtuple
from datetime import datetime, timezone

Order = namedtuple("Order", "at cents")  # `at` is a Unix time.


def total(orders):
    return sum(order.cents for order in orders)


def daily_totals(orders):
    totals = {}
    for order in sorted(orders):
        day = datetime.fromtimestamp(order.at, timezone.utc).date().isoformat()
        totals[day] = totals.get(day, 0) + order.cents
    return totals
