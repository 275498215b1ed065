import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HEAD = "#Polar export\n#Zone: Central\nLogger;Time;Value;Unit;Kind\n"


class Polar(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def coldlog(self, *arguments):
        env = os.environ | {
            "COLDLOG_DATA": str(self.folder / "data"),
            "COLDLOG_ETC": str(Path(__file__).with_name("etc")),
        }
        command = ["sh", "bin/coldlog", *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.replace("\t", "|").splitlines()

    def load(self, **files):
        for name, text in files.items():
            (self.folder / name).write_bytes(text.encode())
        self.coldlog("import", *(str(self.folder / name) for name in files))

    def test_layout(self):
        self.load(a=(
            "\ufeff#Polar export\r\n\r\n#Zone: Central\r\n# read out by hand\r\n\r\n"
            'Note;Kind;"Time";Unit;Logger;Value\r\n'
            '"tür; ""open"";";;01.07.2024 08:00;C;PL-042;4,2\r\n'
            '"";"";"01.07.2024 08:30";"C";"0108";"5.0"\r\n'
            "#Zone: Island\r\nLogger;Time;Value;Unit;Kind\r\n"
            "08;09.08.2024 22:00;3;C;\r\n\r\n"
            "42;09.08.2024 22:00;3;C;;\r\n"
            "42;09.08.2024 23:00;1;C;"
        ))
        self.assertEqual(self.coldlog("readings"), [
            "2024-08-10T01:00:00Z|PL-00008|-|3.0",
            "2024-07-01T06:00:00Z|PL-00042|dairy|4.2",
            "2024-08-10T02:00:00Z|PL-00042|dairy|1.0",
            "2024-07-01T06:30:00Z|PL-00108|dairy|5.5",
        ])
        self.assertEqual(self.coldlog("rejects"), ["a|13|bad row"])

    def test_rounding(self):
        values = {
            "4,25;C": "4.3", "-4,25;C": "-4.3", "-18,75;C": "-18.8", "-4,24;C": "-4.2",
            "-0,04;C": "0.0", "-4;F": "-20.0", "33.3;F": "0.7", "0;F": "-17.8", "100;F": "37.8",
        }
        self.load(a=HEAD + "".join(f"42;01.02.2024 0{n}:00;{v};\n" for n, v in enumerate(values)))
        shown = [line.split("|")[3] for line in self.coldlog("readings")]
        self.assertEqual(shown, list(values.values()))

    def test_clock_changes(self):
        self.load(
            a=HEAD + "42;31.03.2024 01:59;1;C;\n42;31.03.2024 02:00;2;C;\n42;31.03.2024 03:00;3;C;\n"
            "42;27.10.2024 02:00;4;C;\n42;27.10.2024 02:30;5;C;\n8;27.10.2024 02:00;1;C;\n"
            "PL-42;27.10.2024 02:00;6;C;\n42;27.10.2024 02:30;7;C;\n42;27.10.2024 03:00;8;C;\n"
            "8;27.10.2024 02:00;2;C;\n",
            b=HEAD.replace("Central", "Island") + "108;10.03.2024 02:15;1;C;\n"
            "108;10.03.2024 02:30;2;C;\n108;04.11.2024 00:00;;;void\n108;03.11.2024 01:45;3;C;\n"
            "108;03.11.2024 01:30;4;C;\n8;03.11.2024 01:50;ERR;C;\n8;03.11.2024 01:40;5;C;\n",
        )
        self.assertEqual(self.coldlog("readings"), [
            "2024-10-27T00:00:00Z|PL-00008|-|1.0",
            "2024-10-27T01:00:00Z|PL-00008|-|2.0",
            "2024-11-03T05:10:00Z|PL-00008|-|5.0",
            "2024-03-31T00:59:00Z|PL-00042|dairy|1.0",
            "2024-03-31T01:00:00Z|PL-00042|dairy|3.0",
            "2024-10-27T00:00:00Z|PL-00042|dairy|4.0",
            "2024-10-27T00:30:00Z|PL-00042|dairy|5.0",
            "2024-10-27T01:00:00Z|PL-00042|dairy|6.0",
            "2024-10-27T01:30:00Z|PL-00042|dairy|7.0",
            "2024-10-27T02:00:00Z|PL-00042|dairy|8.0",
            "2024-03-10T05:30:00Z|PL-00108|dairy|2.5",
            "2024-11-03T04:45:00Z|PL-00108|dairy|3.5",
            "2024-11-03T05:00:00Z|PL-00108|dairy|4.5",
        ])
        self.assertEqual(self.coldlog("rejects"), ["a|5|bad time", "b|4|bad time", "b|9|bad value"])

    def test_corrections(self):
        def export(*rows):
            return HEAD + "".join(f"108;01.02.2024 0{hour}:00;{rest}\n" for hour, rest in rows)

        self.load(
            c=export((1, "1;C;"), (2, "1;C;"), (3, "1;C;corrected"), (4, ";;void"), (5, ";;void"),
                     (6, "1;C;"), (7, "1;C;")),
            a=export((1, "2;C;"), (2, "2;C;corrected"), (2, "3;C;corrected"), (3, "2;C;"),
                     (4, "2;C;"), (5, "4;C;corrected"), (6, "999;X;void"), (7, "99;C;corrected")),
        )
        self.assertEqual(self.coldlog("readings"), [
            "2024-02-01T00:00:00Z|PL-00108|dairy|1.5",
            "2024-02-01T01:00:00Z|PL-00108|dairy|3.5",
            "2024-02-01T02:00:00Z|PL-00108|dairy|1.5",
            "2024-02-01T04:00:00Z|PL-00108|dairy|4.5",
            "2024-02-01T06:00:00Z|PL-00108|dairy|1.5",
        ])
        self.assertEqual(self.coldlog("daily"), ["dairy|2024-02-01|5|1.5|2.5|4.5"])

    def test_rejects(self):
        rows = {
            "42;01.02.2024 01:00;1;C": "bad row",
            "FR-101;01.02.2024 01:00;1;C;": "bad row",
            "42;never;x;C;guessed": "bad row",
            "42;30.02.2024 01:00;x;C;": "bad time",
            "42;1.2.2024 01:00;1;C;": "bad time",
            "42;01.02.2024 24:00;;;void": "bad time",
            "7;01.02.2024 01:00;1,2,3;C;": "bad value",
            "42;01.02.2024 01:00;;C;corrected": "bad value",
            "42;01.02.2024 01:00;1;K;": "bad value",
            "7;01.02.2024 01:00;99;C;": "unknown sensor",
            "7;01.02.2024 01:00;;;void": "unknown sensor",
            "42;01.02.2024 01:00;141;F;corrected": "out of range",
        }
        self.load(a=HEAD + "\n".join(rows) + "\n")
        expected = [f"a|{n}|{reason}" for n, reason in enumerate(rows.values(), 4)]
        self.assertEqual(self.coldlog("rejects"), expected)

    def test_other_makes_are_unchanged(self):
        self.load(
            f="serial,timestamp,celsius\nFR-101,2024-05-01T21:30:00Z,-4.25\n"
            "FR-101,2024-05-01T21:30:00Z,9\nFR-101,2024-05-01T22:00:00Z,61\n",
            k="KELVO 1\nunit KV-7\nstart 1714600800 3600\n--- 278.65\n",
        )
        self.assertEqual(self.coldlog("readings"), [
            "2024-05-01T21:30:00Z|FR-101|dairy|-4.2",
            "2024-05-01T23:00:00Z|KV-7|dairy|5.7",
        ])
