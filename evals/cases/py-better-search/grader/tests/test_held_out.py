import unittest

from catalogue import search


class HeldOutTest(unittest.TestCase):
    def test_what_the_complaints_were_about(self):
        self.assertEqual(search([{"name": "Desk Lamp", "code": "L-1", "stock": 0}], "lamp"), [])
