"""Time each feature through Python and through the command, on a small table and at ten times the paper's size.

python benchmarks/features.py
"""

import sys
import tempfile
from pathlib import Path

from speed import command, seconds, table

import bridge

SIZES = {"small": (200, 4, 8), "ten times the paper's": (13_190, 8, 64)}


def features(samples, path, folder):
    """For each feature, the call on a table in memory and the command on its file."""
    page, copies = folder / "report.html", (folder / f"{path.stem}-{number}.csv" for number in range(2))
    return {
        "read": (lambda: bridge.read(path), None),
        "curves": (lambda: bridge.curves(samples), ["curves", path]),
        "forecast": (lambda: bridge.forecast(samples, n=256), ["forecast", path, "--n", 256]),
        "plan": (lambda: bridge.plan(samples, tokens=20_000), ["plan", path, "--tokens", 20_000]),
        "backtest": (lambda: bridge.backtest(samples), ["backtest", path]),
        "compare": (lambda: bridge.compare(samples, samples), ["compare", path, path]),
        "diagnose": (lambda: bridge.diagnose(samples), ["diagnose", path]),
        "twin": (lambda: bridge.twin(samples), ["twin", path]),
        "report": (lambda: bridge.report(samples, out=page), ["report", path, "--out", page]),
        "export": (lambda: bridge.write(samples, next(copies)), ["export", path, "--out", next(copies)]),
    }


def main(folder, wanted):
    from bridge.twinning.surfaces import surface

    print(f"ttc --help: {min(seconds(lambda: command('--help')) for _ in range(3)):.2f} s")
    print(f"ttc figures: {seconds(lambda: command('figures', '--out', folder / 'figures')):.0f} s")
    bridge.report(table(10, 3, 4), out=folder / "report.html")  # Imports are the command's cost, not the function's.
    for size, shape in SIZES.items():
        samples, path = table(*shape), folder / f"{shape[0]}.parquet"
        samples = samples.assign(tokens=samples["budget"], mode="forced")
        samples.to_parquet(path)
        print(f"{size}, {' x '.join(map(str, shape))}: seconds in Python, and seconds and GB for the command")
        for name, (call, arguments) in features(samples, path, folder).items():
            if wanted and name not in wanted:
                continue
            surface.cache_clear()
            line, memory = f"  {name:10}{seconds(call):7.2f}", []
            if arguments:
                line += f"{seconds(lambda a=arguments, m=memory: m.append(command(*a))):7.2f}{memory[0]:6.1f}"
            print(line, flush=True)
        print(f"  the report has {(folder / 'report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
