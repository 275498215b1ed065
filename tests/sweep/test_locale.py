"""Our own files are UTF-8, whatever the user's locale says."""

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_a_sweep_is_stored_and_reported_under_an_ascii_locale(user):
    user.write("battery/greet/task.yaml", "family: café\n")
    user.write("battery/greet/prompt.md", "Write héllo to out.txt.")
    user.write("battery/greet/oracle/run.sh", "grep -qx héllo out.txt")
    user.write("battery/greet/solution/out.txt", "héllo\n")
    user("run", "backend=sim", "model=solver", "client=loop", "task=greet", env=ASCII)
    user("report", "--html", "-o", "report.html", env=ASCII)
    assert user.sql("SELECT family, passed FROM cells") == [{"family": "café", "passed": True}]
