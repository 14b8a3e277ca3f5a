import unittest

from tenants import load


class IsolationTest(unittest.TestCase):
    def test_no_leak(self):
        load({"mail": {"sender": "a@example.com"}})
        self.assertEqual(load({})["mail"]["sender"], "noreply@example.com")
