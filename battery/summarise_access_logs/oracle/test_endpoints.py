import subprocess
import tempfile
import unittest
from pathlib import Path


def run(*paths):
    done = subprocess.run(["sh", "bin/endpoints.sh", *paths], stdout=subprocess.PIPE, text=True)
    return done.returncode, done.stdout.splitlines()


class EndpointsTest(unittest.TestCase):
    def log(self, *lines):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "access log")
        path.write_text("".join(f"2025-04-01T10:00:00Z web-3 {line}\n" for line in lines))
        return path

    def test_files_are_summed_together(self):
        first = self.log("GET /a 200 10ms", "GET /a 500 11ms", "GET /a 499 11ms")
        second = self.log("GET    /a  599 11ms")
        self.assertEqual(run(first, second), (0, ["GET /a 4 2 10"]))

    def test_seconds_are_converted(self):
        log = self.log("PUT /a 200 2s", "PUT /a 200 3ms")
        self.assertEqual(run(log), (0, ["PUT /a 2 0 1001"]))

    def test_only_whole_segments_of_digits_are_ids(self):
        paths = ["/v2/1/22/333/x", "/v2/4/5/6/x", "/3d/a1/7", "/"]
        log = self.log(*(f"GET {path} 200 1ms" for path in paths))
        expected = ["GET /v2/:id/:id/:id/x 2 0 1", "GET / 1 0 1", "GET /3d/a1/:id 1 0 1"]
        self.assertEqual(run(log), (0, expected))

    def test_query_strings_are_dropped(self):
        log = self.log("GET /u/1?next=/u/2?x 200 4ms", "GET /u/3 200 6ms")
        self.assertEqual(run(log), (0, ["GET /u/:id 2 0 5"]))

    def test_other_lines_are_skipped(self):
        cut_short = ["GET /a 200 2", "GET /a 200 2m", "GET /a 200", ""]
        messages = ["WARN pool is exhausted", "slow /a 200 9s", "GET /a 200 9s (retried)"]
        log = self.log(*cut_short, "GET /a 200 8ms", *messages, "WARN /a took 9s", "GC freed 512 9ms")
        self.assertEqual(run(log), (0, ["GET /a 1 0 8"]))

    def test_the_order(self):
        once = ["POST /a", "GET /b", "GET /a/x", "GET /a", "PUT /Z"]
        log = self.log(*(f"{each} 200 1ms" for each in ["GET /y"] * 9 + ["GET /z"] * 10 + once))
        expected = ["GET /z", "GET /y", "PUT /Z", "GET /a", "POST /a", "GET /a/x", "GET /b"]
        self.assertEqual([line.rsplit(" ", 3)[0] for line in run(log)[1]], expected)

    def test_no_requests(self):
        self.assertEqual(run(self.log("worker started")), (0, []))

    def test_a_missing_file(self):
        log = self.log("GET /a 200 1ms")
        self.assertEqual(run(log, log.with_name("missing")), (1, []))
