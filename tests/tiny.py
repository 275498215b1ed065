"""A task so small that its oracle costs nothing."""


def task(user, name="touch", prompt="Create done.txt.", yaml="kind: workspace\n"):
    user.write(f"battery/{name}/task.yaml", yaml)
    user.write(f"battery/{name}/prompt.md", prompt)
    user.write(f"battery/{name}/oracle/run.sh", "test -s done.txt\n")
    user.write(f"battery/{name}/solution/done.txt", "done\n")
    return f"task={name}"
