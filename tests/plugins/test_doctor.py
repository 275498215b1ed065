"""`matrix doctor` without a client: what is there, and how to mend what is not."""

import os
import re
import shutil
import socket

SERVER = """
import asyncio

from matrix import Backend, BadInput, hookimpl


class Attic(Backend):
    name = "attic"

    url: str = "http://127.0.0.1:1"

    def address(self, model):
        return self.url

    async def models(self):
        try:
            await asyncio.open_connection("127.0.0.1", self.url.rpartition(":")[2])
        except OSError:
            raise BadInput(f"nothing answers at {self.url}; run: attic serve") from None
        return ["small", "large"]


@hookimpl
def register_backends():
    return [Attic]
"""


def rows(done):
    found = re.findall(r"^  (ok|note|FAIL) +(\S+) +(.*(?:\n {20,}.*)*)", done.stdout, re.MULTILINE)
    return {subject: (state, " ".join(words.split())) for state, subject, words in found}


def test_what_is_optional_is_no_failure_and_nothing_is_written(user):
    user.write("plugins/attic.py", SERVER)
    found = rows(done := user("doctor", env={"MATRIX_CACHE": str(user.folder / "cache")}))
    assert "No model server answers" in done.stdout and "Nothing to mend" not in done.stdout
    assert found["bubblewrap"] == ("ok", "makes a jail")
    assert found["attic"] == ("note", "nothing answers at http://127.0.0.1:1; run: attic serve")
    assert found["pi"][0] == "note" and "matrix doctor client=pi" in found["pi"][1]
    assert found["loop"][0] == found["sim"][0] == "ok" and "solver" in found["sim"][1]
    assert sorted(path.name for path in user.folder.iterdir()) == ["cache", "plugins"]
    assert [path.name for path in (user.folder / "cache").iterdir()] == ["etc"]  # the jail's


def test_one_server_that_answers_is_enough(user):
    with socket.create_server(("127.0.0.1", 0)) as server:
        user.write("plugins/attic.py", SERVER.replace(':1"', f':{server.getsockname()[1]}"'))
        done = user("doctor", env={"MATRIX_CACHE": str(user.folder / "cache")})
    assert done.stdout.endswith("\n\nNothing to mend.\n")


def test_a_server_that_is_named_must_answer(user):
    user.write("plugins/attic.py", SERVER)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        asked = ["doctor", "backend=attic", f"backend.url=http://me:hunter22@{address}"]
        assert rows(user(*asked))["attic"] == ("ok", f"http://{address}: small and large")
    down = user(*asked, expect=1)
    assert rows(down)["attic"][0] == "FAIL" and "hunter22" not in down.stdout


def test_each_miss_has_its_remedy(user):
    user.write("bin/bwrap", "#!/bin/sh\necho 'no namespaces' >&2; exit 1\n").chmod(0o755)
    user.write("plugins/bad.py", "import absent_library\n")
    (user.folder / "bin/node").symlink_to(shutil.which("node"))
    done = user("doctor", "backend=sim", env={"PATH": os.fspath(user.folder / "bin")}, expect=1)
    found = rows(done)
    assert found["node"][0] == "ok"
    assert found["rg"][0] == "FAIL" and found["rg"][1].endswith("sudo apt install ripgrep")
    assert found["bubblewrap"][0] == "FAIL" and "no namespaces" in found["bubblewrap"][1]
    assert re.search(r"FAIL +plugins +./plugins/bad.py, line 1", done.stdout)
    assert done.stdout.endswith("4 problems to mend.\n")


def test_bad_input_is_not_a_diagnosis(user):
    assert "did you mean 'pi'" in user("doctor", "client=pii", expect=2).stderr


def test_a_model_that_is_named_must_be_there(user):
    found = rows(user("doctor", "backend=sim", "model=solver,nope", expect=1))
    assert (found["solver"][0], found["nope"][0]) == ("ok", "FAIL")
