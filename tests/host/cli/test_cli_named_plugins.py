"""Naming plugin files, and turning discovery off."""

import os

from support.programs import BUILD, DIGITS, EXAMPLES, cli_error, cli_json, write

CPU = BUILD / "lib/tenon/libtenon_cpu.so"
MODEL = DIGITS / "digits.onnx"


def test_without_discovery_only_the_named_file_is_loaded():
    environment = os.environ | {"TENON_PLUGIN_PATH": str(EXAMPLES)}
    found = cli_json("plugins", "--no-discovery", "--plugin", CPU, env=environment)
    assert {backend["name"] for backend in found["backends"]} == {"cpu", "reference"}
    steps = cli_json("explain", MODEL, "--no-discovery", "--plugin", CPU.name, cwd=CPU.parent)
    assert {step["backend"] for step in steps["steps"]} == {"cpu"}


def test_a_named_file_comes_before_those_that_are_found(tmp_path):
    copy = write(tmp_path / "mine.plugin", CPU.read_bytes())
    paths = {b["name"]: b["path"] for b in cli_json("plugins", "--plugin", copy)["backends"]}
    assert paths["cpu"] == str(copy)
    assert "bolt" in paths


def test_a_named_file_that_is_no_plugin_is_an_error(tmp_path):
    for file, reason in [(MODEL, "no ELF header"), (tmp_path / "none.so", "cannot be read")]:
        message = cli_error("explain", MODEL, "--plugin", file)
        assert f'the plugin "{file}" cannot be used' in message
        assert reason in message


def test_having_no_plugin_at_all_is_explained():
    assert "Discovery is off" in cli_error("explain", MODEL, "--no-discovery")
