"""Fit the cost model to this machine's GPU.

Times microbenchmarks, and writes their times and the fitted constants to a file that `cake cost`
then prefers to the shipped ones.
"""

import argparse
from pathlib import Path

from cake.arguments import parse_positive
from cake.calibration import measure
from cake.calibration.fit import fit
from cake.cli import options
from cake.cli.options import Status
from cake.cli.table import print_table
from cake.compiler import calibrations
from cake.errors import DeviceError, UsageError
from cake.harness.run import find_gpu
from cake.harness.worker import KernelFailure, Worker, progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        "--out",
        type=Path,
        metavar="FILE",
        help="where to write (default: CARD.json among the user's calibrations)",
    )
    parser.add_argument(
        "--rounds",
        type=parse_positive,
        default=5,
        help="timed calls of each microbenchmark (default: 5)",
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--refit",
        metavar="CARD|FILE",
        help="fit the times that a calibration holds again, with no GPU; only -o writes the result",
    )
    instead.add_argument("--list", action="store_true", help="show the calibrations that there are")
    options.add_json(parser)


def _list(as_json: bool) -> None:
    rows = []
    for name, path in calibrations.available().items():
        found = calibrations.read(path)
        rows.append(
            {"name": name, **{k: found[k] for k in ("device", "target")}, "path": str(path)}
        )
    if as_json:
        options.print_json(rows)
    else:
        print_table([list(row.values()) for row in rows])


def _destination(output: Path | None, device: str) -> Path:
    """Fails now, rather than after the measurement, where it cannot be written."""
    if output is None:
        if (folder := calibrations.user_folder()) is None:
            raise UsageError("there is no folder for your calibrations; name a file with -o")
        output = folder / f"{calibrations.card_name(device)}.json"
    if output.is_dir():
        raise UsageError(f"-o needs a file, but {output} is a folder")
    output.parent.mkdir(parents=True, exist_ok=True)
    return output


def _calibrate(output: Path | None, rounds: int) -> tuple[calibrations.Calibration, Path]:
    with Worker() as worker:
        device = worker.call(find_gpu, measure.TARGET)
        path = _destination(output, device.name)
        progress("compiling the microbenchmarks")
        compiled = measure.build(device.multiprocessors)
        progress(f"timing {len(compiled)} kernels on the {device.name}")
        try:
            measured = worker.call(measure.measure, compiled, device, rounds)
        except KernelFailure as error:
            raise DeviceError(f"a microbenchmark failed: {error}") from None
    try:
        return fit(measured), path
    except UsageError as error:
        calibrations.write(kept := path.with_suffix(".rejected"), measured | {"constants": {}})
        raise DeviceError(
            f"{error}; is something else using the GPU? The times are in {kept}"
        ) from None


def main(args: argparse.Namespace) -> Status:
    if args.list:
        _list(args.json)
        return Status.OK
    if args.refit is None:
        calibration, path = _calibrate(args.output, args.rounds)
    else:
        calibration, path = fit(calibrations.read(calibrations.locate(args.refit))), args.output
    if path is not None:
        calibrations.write(path, calibration)
        progress(f"wrote {path}")
    if args.json:
        shown = {name: calibration[name] for name in ("device", "target", "constants")}
        options.print_json(shown | {"path": path and str(path)})
    else:
        print(calibration["device"])
        print_table([(name, f"{value:g}") for name, value in calibration["constants"].items()])
    return Status.OK
