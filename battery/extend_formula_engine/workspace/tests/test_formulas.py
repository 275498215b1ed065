import unittest

from formulas import DIV0, Sheet, normalise


class FormulaTest(unittest.TestCase):
    def test_arithmetic(self):
        self.assertEqual(Sheet({"A1": "=1+2*3^2"}).value("A1"), 19)

    def test_errors_spread(self):
        self.assertEqual(Sheet({"A1": "=1/0", "A2": "=A1+1"}).value("A2"), DIV0)

    def test_values_follow_their_inputs(self):
        sheet = Sheet({"A1": 2, "A2": 3, "A3": "=SUM(A1:A2)*10"})
        self.assertEqual(sheet.value("A3"), 50)
        sheet.set("A1", 4)
        self.assertEqual(sheet.value("A3"), 70)

    def test_copy_moves_references(self):
        sheet = Sheet({"B1": "=A1*$C$1"})
        sheet.copy("B1", "B2")
        self.assertEqual(sheet.content("B2"), "=A2*$C$1")

    def test_standard_spelling(self):
        self.assertEqual(normalise("= (a1 + (2 * 3)) * sum(b1:b2)"), "=(A1+2*3)*SUM(B1:B2)")
