flaw:
- path: catalogue.py
  old: '[product for product in found if product["stock"] > 0]'
  new: 'sorted(found, key=lambda product: len(product["name"]))'
