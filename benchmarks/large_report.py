"""Times the reports of a made-up matrix of 50 regressions by 80 releases, and opens the page in Chromium.

Usage: python benchmarks/large_report.py [FOLDER]
"""

import shutil
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

from ray_bisect.model.behaviours import Known
from ray_bisect.model.matrix import Row
from ray_bisect.model.ranges import in_range
from ray_bisect.model.results import Result, ResultKind
from ray_bisect.model.trials import Event, Trial, Verdict
from ray_bisect.report.files import write_reports

RELEASES = tuple(f"2.{minor}.0" for minor in range(80))
TIMELINE = tuple(Event(at, "action", f"worker-{at % 3}", f"ray start, step {at}") for at in range(20))
LOG = "A line of a log, about as long as those that a raylet writes while it starts.\n" * 100


def made_up_matrix(folder: Path, regressions: int) -> Result:
    """Two behaviours a regression; each trial has 100 packages, 20 events and a log."""
    packages = {ray: {f"package-{number}": ray for number in range(100)} for ray in RELEASES}
    rows, trials = [], []
    for number in range(regressions):
        target = f"regression-{number:02}"
        ranges = {"fixed": f"<2.{number + 5}", "window": f">=2.{number + 10},<2.{number + 25}"}
        rows += [Row(target, name, RELEASES, known=Known(affects)) for name, affects in ranges.items()]
        for ray in RELEASES:
            logs = f"trials/{target}-{ray}"
            (folder / logs).mkdir(parents=True, exist_ok=True)
            (folder / logs / "raylet.out").write_text(LOG)
            verdicts = {
                name: Verdict.PRESENT if in_range(ray, affects) else Verdict.ABSENT
                for name, affects in ranges.items()
            }
            reasons = dict.fromkeys(verdicts, "2 workers were still spinning 10 s after the job ended")
            details = {"packages": packages[ray], "timeline": TIMELINE, "started": datetime.now(UTC)}
            trials.append(
                Trial(ray, "3.10", verdicts, reasons, 20, id=logs, target=target, logs=logs, **details)
            )
    return Result(
        ResultKind.MATRIX, "matrix", "bisect matrix", tuple(trials), candidates=RELEASES, rows=tuple(rows)
    )


def measure(folder: Path) -> None:
    result = made_up_matrix(folder, regressions=50)
    started, cpu = time.perf_counter(), time.process_time()
    write_reports(result, folder)
    wall, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(f"{len(result.trials)} trials, {len(result.rows) * len(RELEASES)} cells")
    print(f"all four files: {wall:.2f} s, {cpu:.2f} s of CPU ({wall / 5:.2f} of the 5 s target)")
    for name in ("index.html", "report.md", "junit.xml", "result.json"):
        print(f"  {name}: {(folder / name).stat().st_size / 1e6:.2f} MB")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.goto((folder / "index.html").absolute().as_uri())
        page.wait_for_function("() => performance.getEntriesByName('first-contentful-paint').length")
        painted = page.evaluate("performance.getEntriesByName('first-contentful-paint')[0].startTime")
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd")
        opened = page.evaluate(
            "(() => { const start = performance.now(); location.hash = '#trial-1'; show();"
            " return performance.now() - start; })()"
        )
    print(f"Chromium: first paint {painted:.0f} ms, loaded {loaded:.0f} ms, a trial opens in {opened:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
