from collections import namedtuple

Order = namedtuple("Order", "at cents")  # `at` is a Unix time.


def total(orders):
    return sum(order.cents for order in orders)
