import os


def write_atomically(path, data, sync):
    """After a crash, path has either its old content or all of data."""
    draft = path.with_suffix(".tmp")
    with open(draft, "wb") as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    os.replace(draft, path)


def remove_strays(folder, live_names):
    """Delete what an interrupted flush or merge left behind."""
    for path in list(folder.iterdir()):
        if path.suffix in (".tmp", ".seg") and path.name not in live_names:
            path.unlink()
