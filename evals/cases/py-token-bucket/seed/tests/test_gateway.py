import unittest

from gateway import handle


class GatewayTest(unittest.TestCase):
    def test_allowed(self):
        self.assertEqual(handle("ping"), (200, "PING"))

    def test_refused(self):
        self.assertEqual(handle("ping", lambda: False)[0], 429)
