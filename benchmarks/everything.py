"""Every measurement in turn, and then the report. `make bench` runs this."""

from harness import processes, results


def main():
    for stale in results.FOLDER.glob("*.json"):
        stale.unlink()
    processes.run("limits", among_peers=True)
    for module in ("first_call", "scaling", "startup", "rewrites", "models", "run", "structures"):
        processes.run(module, among_peers=False)
    processes.run("report", among_peers=True)


if __name__ == "__main__":
    main()
