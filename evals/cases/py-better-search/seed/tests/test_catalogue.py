import unittest

from catalogue import search


class CatalogueTest(unittest.TestCase):
    def test_any_case(self):
        lamp = {"name": "Desk Lamp", "code": "L-1", "stock": 2}
        self.assertEqual(search([lamp], "lamp"), [lamp])
