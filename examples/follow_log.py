"""Follow a service's log with the command, through a rotation, and act on its first alarm.

From a shell the same watch is:

    streammmd monitor service.log --warmup 1000 --follow --state service.state --json
"""

import json
import random
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

HEALTHY = [
    "INFO served /cart for user {id} in {ms} ms",
    "INFO served /search for user {id} in {ms} ms",
    "INFO cache hit for item {id}",
    "WARN slow query took {ms} ms",
]
FAILING = [*HEALTHY, *3 * ["ERROR connection to database pool {id} refused"]]


def write(log, messages, rows):
    """Stands in for the service."""
    with log.open("a") as file:
        for row in rows:
            message = random.choice(messages).format(id=random.randrange(10**6), ms=random.randrange(900))
            file.write(f"{datetime(2025, 3, 1) + timedelta(seconds=row)} {message}\n")


def main():
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        log, state = Path(folder, "service.log"), Path(folder, "service.state")
        write(log, HEALTHY, range(1500))
        command = [sys.executable, "-m", "streammmd", "monitor", log, "--warmup", "1000", "--follow"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "--state", state, "--json"], **pipes) as monitor:
            for notice in monitor.stderr:
                print(notice, end="")
                if "Watching" in notice:  # the warm-up is over
                    break

            log.rename(log.with_name("service.log.1"))
            write(log, HEALTHY, range(1500, 2000))
            write(log, FAILING, range(2000, 2200))
            print("The log was rotated at line 1,500, and the database fails from line 2,000.")

            alarm = json.loads(monitor.stdout.readline())
            print(f"Alarm at line {alarm['index']:,}; the change began near line {alarm['change_index']:,}:")
            for line in alarm["examples"]:
                print("   ", line)
            monitor.terminate()  # it saves its state, and would go on from there
            print(monitor.stderr.read(), end="")


if __name__ == "__main__":
    main()
