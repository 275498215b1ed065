import unittest

from formulas import DIV0, VALUE, FormulaSyntaxError, Sheet, normalise

CELLS = {"A1": 5, "A2": 10, "A3": 35, "B1": 1, "B2": 2, "B3": 4, "C1": "north", "C2": "south"}


class Formulas:
    def check(self, cases):
        for formula, expected in cases.items():
            value = Sheet({**CELLS, "Z9": formula}).value("Z9")
            self.assertEqual(round(value, 9) if type(value) is float else value, expected, formula)


class PercentTest(Formulas, unittest.TestCase):
    def test_divides_by_a_hundred(self):
        self.check({"=50%": 0.5, "=A1%": 0.05, "=(A1+5)%": 0.1, "=SUM(A1:A3)%": 0.5})
        self.check({"=500%%": 0.05, "=SUM(50%,25 %)": 0.75, '="5%"': "5%"})

    def test_binds_tightest(self):
        self.check({"=4^50%": 2, "=200%^3": 8, "=1+50%": 1.5, "=1/50%": 2, "=-50%": -0.5})
        self.check({"=50%-1": -0.5, "=50%=0.5": True})

    def test_converts_and_passes_on_errors(self):
        self.check({'="50"%': 0.5, "=TRUE%": 0.01, "=D7%": 0, "=C1%": VALUE, "=(1/0)%": DIV0})

    def test_is_not_a_remainder(self):
        self.check({"=7%": 0.07})
        for formula in ("=7%2", "=%5"):
            with self.assertRaises(FormulaSyntaxError):
                Sheet({"A1": formula})

    def test_follows_its_inputs(self):
        sheet = Sheet({"A1": 50, "A2": "=A1%", "A3": "=A2*2"})
        self.assertEqual(sheet.value("A3"), 1)
        sheet.set("A1", 200)
        self.assertEqual(sheet.value("A3"), 4)

    def test_is_copied(self):
        sheet = Sheet({"C1": "=A1%+(B1+$B$1)%"})
        sheet.copy("C1", "D3")
        self.assertEqual(sheet.content("D3"), "=B3%+(C3+$B$1)%")

    def test_is_written_back(self):
        self.assertEqual(normalise("=( a1 + 5 ) % * (b1%)"), "=(A1+5)%*B1%")
        self.assertEqual(normalise("=(2^3)%+2^(3%)"), "=(2^3)%+2^3%")
        self.assertEqual(normalise("=(5%)%+(sum(a1:a2))%"), "=5%%+SUM(A1:A2)%")
        self.assertEqual(normalise("=a1/100"), "=A1/100")


class CriterionTest(Formulas, unittest.TestCase):
    def test_every_comparison(self):
        sums = {"=": 2, "<>": 5, "<": 1, "<=": 3, ">": 4, ">=": 6}
        self.check({f'=SUMIF(A1:A3,"{sign}10",B1:B3)': total for sign, total in sums.items()})

    def test_every_function(self):
        self.check({'=COUNTIF(A1:A9,">=10")': 2, '=AVERAGEIF(A1:A3,"<=10")': 7.5})
        self.check({'=SUMIFS(B1:B3,A1:A3,">=10",A1:A3,"<>35")': 2})
        self.check({'=MINIFS(B1:B3,A1:A3,">=10")': 2, '=MAXIFS(B1:B3,A1:A3,"<=10")': 2})
        self.check({'=COUNTIFS(C1:C2,"<>no*",A1:A2,10)': 1})


class UnchangedTest(Formulas, unittest.TestCase):
    def test_values(self):
        self.check({"=1+2*3^2": 19, "=-2^2": 4, "=2^-1": 0.5, '="a"&1<>"A1"': False})
        self.check({"=MOD(-7,3)": 2, "=ROUND(2.675,2)": 2.68, "=MEDIAN(A1:A3,0)": 7.5})
        self.check({'=COUNTIF(C1:C2,"*th")': 2, '=IFERROR(1/0,"none")': "none"})
        self.check({'=SUBSTITUTE("a-b-c","-","+",2)': "a-b+c", "=VLOOKUP(11,A1:B3,2)": 2})
        self.check({"=DAY(EDATE(DATE(2024,1,31),1))": 29, "=PMT(0,10,100)": -10})

    def test_spelling(self):
        self.assertEqual(normalise("= -(a1 + (2 * 3)) - (b1 - 1)"), "=-(A1+2*3)-(B1-1)")
