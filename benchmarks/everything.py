"""Every measurement in turn, and then the report. `make bench` runs this."""

import processes
import results


def main():
    for stale in results.FOLDER.glob("*.json"):
        stale.unlink()
    processes.run("limits.py", among_peers=True)
    for script in ("first_call.py", "scaling.py", "startup.py", "rewrites.py", "models.py", "run.py"):
        processes.run(script, among_peers=False)
    processes.run("report.py", among_peers=True)


if __name__ == "__main__":
    main()
