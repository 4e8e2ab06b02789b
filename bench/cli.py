"""The command as a process: start-up, memory, recovery from kill -9, and the delay on a slow pipe.

python -m bench.cli [start | memory [MILLIONS] | kill [KILLS] | pipe [TRIALS]]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import streammmd as sm

COMMAND = [sys.executable, "-m", "streammmd"]
WINE = Path(__file__).parents[2] / "shared" / "data" / "wine_quality"
COLUMNS = 8
HEADER = ",".join(f"s{column}" for column in range(COLUMNS)).encode() + b"\n"
QUIET = {"stderr": subprocess.DEVNULL}


def lines(rows):
    return "".join(",".join(map("{:.3f}".format, row)) + "\n" for row in rows.tolist()).encode()


def start():
    wines = sorted(WINE.glob("*.csv"))
    if not wines:
        sys.exit(f"no wine data in {WINE}")
    for name, arguments in (("--help", ["--help"]), ("red against white wine", ["test", *wines])):
        seconds = []
        for _ in range(6):
            begun = time.perf_counter()
            status = subprocess.run([*COMMAND, *arguments], stdout=subprocess.DEVNULL).returncode
            seconds.append(time.perf_counter() - begun)
        print(f"{name}: {statistics.median(seconds[1:]):.2f} s, the median of 5; exit status {status}")


def peak_megabytes(process):
    """Linux's count for this process alone. `ru_maxrss` would start from the size of its parent."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def memory(millions=20):
    """A level that steps every 500,000 rows, piped in, with checkpoints and a plot."""
    rng = np.random.default_rng(0)
    pools = [
        np.array(lines(rng.normal(mean, 1, (50_000, COLUMNS))).splitlines(True), object) for mean in (0, 2)
    ]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "alarms").open("w+") as alarms:
        flags = ["--warmup", "1000", "--json", "--state", f"{folder}/state", "--plot", f"{folder}/plot.png"]
        process = subprocess.Popen(
            [*COMMAND, "monitor", "-", *flags], stdin=subprocess.PIPE, stdout=alarms, **QUIET
        )
        process.stdin.write(HEADER)
        begun = time.perf_counter()
        for block in range(1, 10 * millions + 1):
            process.stdin.write(b"".join(rng.choice(pools[block // 5 % 2], 100_000)))
            if block % millions == 0:
                print(f"{block / 10:5g} million rows: peak {peak_megabytes(process):.0f} MB", flush=True)
        process.stdin.close()
        status, seconds = process.wait(), time.perf_counter() - begun
        alarms.seek(0)
        rows, size = sm.Monitor.load(f"{folder}/state").rows, Path(folder, "state").stat().st_size
        print(f"{rows:,} rows, {rows / seconds:,.0f} a second; {len(alarms.readlines())} alarms")
        print(f"exit status {status}; the state takes {size / 1024:.0f} KB")


def kill(kills=30):
    """Follow a file that grows in pieces, saving after each so that many kills land within a save."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        stream, state = Path(folder, "stream.csv"), Path(folder, "state")
        stream.write_bytes(HEADER)
        command = [*COMMAND, "monitor", stream, "--warmup", "400", "--json"]
        resume = [*command, "--state", state, "--checkpoint", "0.001"]
        heard, written, within_a_save = [], 0, 0
        for _ in range(kills):
            process = subprocess.Popen([*resume, "--follow"], stdout=subprocess.PIPE, **QUIET)
            before = state.exists() and state.stat().st_mtime_ns
            while not state.exists() or state.stat().st_mtime_ns == before:
                time.sleep(0.01)
            end = time.monotonic() + rng.uniform(0, 1.5)
            with stream.open("ab", buffering=0) as file:
                while time.monotonic() < end:
                    text = lines(rng.normal(3 * (written // 1000 % 2), 1, (20, COLUMNS)))
                    cut, written = rng.integers(len(text)), written + 20
                    for part in (text[:cut], text[cut:]):  # so that lines are seen half written
                        file.write(part)
                        time.sleep(0.002)
            process.kill()
            heard += process.communicate()[0].splitlines()
            within_a_save += any(Path(folder).glob(".state.*"))
            sm.Monitor.load(state)
        heard += subprocess.run(resume, stdout=subprocess.PIPE, **QUIET).stdout.splitlines()
        unbroken = subprocess.run(command, stdout=subprocess.PIPE, **QUIET).stdout.splitlines()
    print(f"{kills} kills over {written:,} rows, {within_a_save} of them within a save; every state loaded")
    lost, wrong, again = set(unbroken) - set(heard), set(heard) - set(unbroken), len(heard) - len(set(heard))
    print(
        f"{len(unbroken)} alarms in an unbroken run; {len(lost)} lost, {len(wrong)} added, {again} repeated"
    )


def pipe(trials=5):
    """Rows 20 ms apart; the time from writing the row that raises the first alarm to reading the alarm."""
    delays = []
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        calm, moved = rng.normal(0, 1, (1200, COLUMNS)).round(3), rng.normal(3, 1, (50, COLUMNS)).round(3)
        alarm = sm.Monitor(1000).update_many(np.concatenate([calm, moved]))[0]
        process = subprocess.Popen(
            [*COMMAND, "monitor", "-", "--warmup", "1000", "--json"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        process.stdin.write(HEADER + lines(calm[:1000]))
        next(line for line in process.stderr if b"Watching" in line)
        for row in np.concatenate([calm, moved])[1000 : alarm.index + 1]:
            time.sleep(0.02)
            process.stdin.write(lines(row[None]))
        begun = time.perf_counter()
        assert json.loads(process.stdout.readline())["index"] == alarm.index
        delays.append(time.perf_counter() - begun)
        process.communicate()
    print(f"first alarm after its row: median {statistics.median(delays):.3f} s, at most {max(delays):.3f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, memory, kill, pipe)}
    for name in sys.argv[1:2] or parts:
        parts[name](*map(int, sys.argv[2:]))
