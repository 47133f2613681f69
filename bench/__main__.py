"""The benchmark's command line."""

import argparse
import dataclasses
import json
import os
import shlex
import sys
from pathlib import Path

from bench import chart, report, runtimes
from bench.models import networks, workloads
from bench.models.zoo import files as zoo_files
from bench.runtimes import tenon_runner
from bench.tasks import (
    lengths,
    lone,
    memory,
    peak,
    serving,
    speed,
)
from bench.tasks.decoding import files as decoding_files

MEASUREMENTS = {
    "speed": "Tenon beside its peers on each model (the default)",
    "peak": "a 512x768x3072 MatMul and BERT-base, as shares of one core's multiply-add peak",
    "memory": "peak memory on each model, beside ONNX Runtime's",
    "unseen": "MiniLM at a length that it has not seen, against a repeated one",
    "lengths": "MiniLM's memory after 500 lengths, against the longest alone",
    "serving": "throughput and p99 of concurrent sessions in each arrangement of pools",
}
JOINT_TASKS = {
    **MEASUREMENTS,
    "all": "all of the above",
    "export": "only make and cache the models and the peers' conversions of them",
}


def list_tasks() -> str:
    lines = ["tasks that share one report:"]
    lines += [f"  {name:9}{text}" for name, text in JOINT_TASKS.items()]
    lines += ["", "tasks that run alone:"]
    lines += [f"  {name:9}{task.__doc__}" for name, task in lone.TASKS.items()]
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        epilog=list_tasks(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("tasks", nargs="*", default=["speed"], metavar="TASK")
    add(
        "--models",
        nargs="+",
        help=f"{', '.join(networks.NAMES)}, minilm_LENGTH, bert_LENGTH, vit, whisper_encoder, "
        "encoders (all of those), matmul_MxKxN, NETWORK.tflite, "
        "files or case folders",
    )
    add("--zoo-models", nargs="+", default=zoo_files.NAMES, choices=zoo_files.NAMES, metavar="NAME")
    add("--weights", nargs="+", default=decoding_files.WEIGHTS, choices=decoding_files.WEIGHTS)
    add("--peers", nargs="*", default=runtimes.PEERS, choices=runtimes.PEERS)
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--clients", nargs="+", type=int, default=[2, 4], help="concurrent sessions, for serving")
    add("--batch", type=int, default=1)
    add("--size", type=int, default=networks.IMAGE_SIZE, help="of the networks' square input")
    add("--backends", help="Tenon's, as on its command line")
    add("--tune", choices=("off", "fast", "exhaustive"), help="Tenon's")
    add("--rounds", type=int, default=15, help="turns for each runtime")
    add("--quick", action="store_true", help="3 rounds, and 20 lengths in place of 500")
    add("--output", type=Path, metavar="DIR", help="for results.md, results.json and speed.svg")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - {*JOINT_TASKS, *lone.TASKS}:
        parser.error(f"no such task: {', '.join(sorted(unknown))}")
    if set(lone.TASKS) & set(arguments.tasks) and len(arguments.tasks) > 1:
        parser.error(f"{', '.join(lone.TASKS)} go with no other task")
    counts = [*arguments.threads, *arguments.clients]
    if min(arguments.rounds, arguments.batch, arguments.size, *counts) < 1:
        parser.error("rounds, batch, size, threads and clients must be 1 or more")
    if arguments.models == ["encoders"]:
        arguments.models = workloads.ENCODER_NAMES
    if arguments.quick:
        arguments.rounds = 3
    return arguments


def export(workload: workloads.Workload, peers: list[str]) -> None:
    for peer in peers:
        try:
            runtimes.runner_class(peer).convert(workload)
        except (ImportError, RuntimeError) as failure:
            print(
                f"{runtimes.TITLES[peer]} cannot take {workload.name}: {failure}", file=sys.stderr
            )


def measure(tasks: set[str], arguments: argparse.Namespace, results: report.Results) -> None:
    rounds = arguments.rounds
    names = arguments.models or workloads.DEFAULT_NAMES
    for name in names if tasks & {"export", "speed", "memory", "serving"} else []:
        workload = workloads.find(name, arguments.batch, arguments.size)
        print(workload.name, file=sys.stderr)
        if "export" in tasks:
            export(workload, arguments.peers)
        for threads in arguments.threads:
            if "speed" in tasks:
                results.speed.append(speed.compare(workload, arguments.peers, threads, rounds))
            if "memory" in tasks:
                results.memory.append(memory.measure(workload, threads))
        for clients in arguments.clients if "serving" in tasks else []:
            results.serving += serving.measure(workload, max(arguments.threads), clients, rounds)
    if "peak" in tasks:
        results.peak = peak.measure_all(arguments.peers, rounds)
    for runtime in (name for name in memory.RUNTIMES if name in results.versions):
        if "unseen" in tasks:
            for threads in arguments.threads:
                results.unseen_length.append(lengths.unseen_length(runtime, threads, rounds))
        if "lengths" in tasks:
            stride = 25 if arguments.quick else 1
            results.many_lengths.append(
                lengths.many_lengths(runtime, arguments.threads[-1], stride)
            )


def save(results: report.Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(report.markdown(results))
    (folder / "results.json").write_text(json.dumps(dataclasses.asdict(results), indent=2) + "\n")
    if results.speed:
        chart.draw(results, folder / "speed.svg")


def main() -> int:
    arguments = parse_arguments()
    tasks = set(arguments.tasks) | set(MEASUREMENTS if "all" in arguments.tasks else ())
    tenon_runner.Runner.options = {"backends": arguments.backends, "tune": arguments.tune}
    if task := lone.TASKS.get(arguments.tasks[0]):
        return int(not task(arguments))
    names = [] if tasks == {"export"} else ["tenon", *arguments.peers]
    results = report.Results(
        command=shlex.join(["scripts/bench", *sys.argv[1:]]),
        machine=report.describe_machine(),
        versions={name: runtimes.version(name) for name in names},
    )
    # Some peers print from native code, so only the report keeps the real stdout.
    stdout = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    measure(tasks, arguments, results)
    if names:
        print(report.markdown(results), end="", file=stdout, flush=True)
        if arguments.output is not None:
            save(results, arguments.output)
    checked: list[speed.Comparison | peak.PeakShare] = [
        *results.speed,
        *results.peak,
    ]
    return int(any("tenon" in row.failures for row in checked))


if __name__ == "__main__":
    sys.exit(main())
