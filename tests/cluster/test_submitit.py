import os
import signal
from pathlib import Path

from tests.cluster import sweeps
from tests.cluster.sweeps import SLOWLY, finished
from tests.sweep.test_durability import running, until

LOCAL = "hydra/launcher=submitit_local"


def node_processes(user):
    return [int(pid) for pid in running(f"cluster.node\0{user.folder}")]


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def test_a_killed_job_costs_only_its_own_cells_and_a_preempted_one_goes_on(user):
    run = (*sweeps.command(user), *SLOWLY, "backend.together=true", LOCAL)

    def both_have_delivered():
        ledger = user.folder / "results/s/ledger.jsonl"
        return len(finished(user)) >= 2 and ledger.read_text().count('"Loaded"') == 2

    with sweeps.under_way(user, run, both_have_delivered) as driver:
        killed, preempted = node_processes(user)
        os.kill(killed, signal.SIGKILL)
        os.kill(parent(preempted), signal.SIGUSR2)
        assert driver.wait() == 1
    assert (user.folder / "stderr").read_text().count("was lost with") == 1
    assert user.sql("SELECT count(*) n FROM arms WHERE cells = 12") == [{"n": 1}]
    assert user.sql("SELECT count(*) n FROM loads") == [{"n": 3}]
    assert "hydra/launcher" not in user("resume", "--local").stderr
    sweeps.assert_as_local(user)


def test_jobs_outlive_a_killed_driver_and_resume_takes_in_their_cells(user):
    run = (*sweeps.command(user), *SLOWLY, "model=flaky", LOCAL)
    with sweeps.under_way(user, run, lambda: finished(user)) as driver:
        driver.kill()
    until(lambda: not node_processes(user))
    assert len(finished(user)) < 12
    assert "no cell is left to run" in user("resume").stderr
    assert len(finished(user)) == 12


def test_ctrl_c_stops_the_jobs(user):
    run = (*sweeps.command(user), *SLOWLY, "model=flaky", "repeats=500", LOCAL)
    with sweeps.under_way(user, run, lambda: finished(user)) as driver:
        driver.send_signal(signal.SIGINT)
        assert driver.wait() == 1
    assert not node_processes(user)
    assert "Traceback" not in (user.folder / "stderr").read_text()


def test_a_node_with_another_digest_runs_nothing(user):
    run = (*sweeps.command(user), "model=flaky", "backend.drifts=true", "sweep=s", LOCAL)
    assert "Results must not be mixed" in user(*run, expect=1).stderr
    assert not finished(user)


def test_a_node_that_lacks_the_model_is_bad_input(user):
    stderr = user(*sweeps.command(user), "model=flakey", "sweep=s", LOCAL, expect=2).stderr
    assert "did you mean 'flaky'" in stderr
    assert not (user.folder / "results/s").exists()


def test_secrets(user):
    sweeps.assert_secrets_arrive_and_leave_no_trace(user, [LOCAL], {})


def test_slurm_is_given_the_launchers_keys_and_its_refusal_is_shown(user):
    refusing = '#!/bin/sh\ncp "$1" script\necho "invalid partition specified" >&2\nexit 1\n'
    for program in ("sbatch", "srun"):
        user.write(f"bin/{program}", refusing).chmod(0o755)
    slurm = ("hydra/launcher=submitit_slurm", "hydra.launcher.partition=attic")
    path = {"PATH": f"{user.folder}/bin:{os.environ['PATH']}"}
    stderr = user(*sweeps.command(user), *slurm, env=path, expect=2).stderr
    assert "invalid partition specified" in stderr
    assert "#SBATCH --partition=attic" in (user.folder / "script").read_text()
