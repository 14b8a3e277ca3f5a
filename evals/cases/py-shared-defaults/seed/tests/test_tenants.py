import unittest

from tenants import load


class TenantsTest(unittest.TestCase):
    def test_override(self):
        self.assertEqual(load({"locale": "fr"})["locale"], "fr")

    def test_siblings_stay(self):
        self.assertEqual(load({"mail": {"sender": "x@example.com"}})["mail"]["retries"], 3)
