drafts:
- - path: shipping.py
    new: |
      def shipping(subtotal, kilograms, express=False):
          """In cents."""
          return 500 + 100 * kilograms + (900 if express else 0)
flaw:
- path: shipping.py
  old: 900 if express else
  new: 900 if express and standard else
