drafts:
- - path: orders.py
    old: order.at, timezone.utc
    new: order.at
flaw:
- path: orders.py
  old: sorted(orders)
  new: orders
