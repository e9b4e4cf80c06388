"""The runner's account of a run's time."""

import os

from ontoref_hooks.base import clock
from ontoref_hooks.payment.runner import Runner
from ontoref_hooks.payment.schedule import Job


def test_a_run_cut_at_its_timeout_took_no_less_however_many_batches_it_had(tmp_path):
    """Notices and prices tell a timeout from the end of the budget by the time that the run took."""
    batches = [["/bin/sh", "-c", script] for script in [":"] * 100 + ["sleep 60"]]
    job = Job(names=["job/long"], commands=batches, cwd=str(tmp_path), env=os.environ, timeout=1.0)
    runner = Runner(None, 1, clock.Deadline(30))
    runner.add(job)
    runs = list(filter(None, runner.runs()))
    assert [run.end for run in runs] == ["cut"]
    assert runs[0].elapsed >= job.timeout
