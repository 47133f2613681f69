"""The check of a release's names finds each kind of loss, and lets each kind of addition pass."""

import numpy as np
import pytest

import tenon
from compatibility import command_names, header_names, names, python_names
from support.programs import DIGITS, cli, cli_json, write

MODEL = DIGITS / "digits.onnx"
HEADER = """
namespace tenon {
inline namespace api {
namespace detail { inline void inner() {} }
enum class Way { near, far };
template <class T> T twice(T value);
class Box {
  int hidden;
 public:
  explicit Box(int size, int margin = 0);
  int size() const;
  template <class T> T read(int index) const;
};
inline int Box::size() const { return 0; }
}}"""


@pytest.fixture
def lost(tmp_path):
    """Freezes some names, and gives those that the check then misses among others."""

    def check(released, present) -> list[str]:
        names.write_record(tmp_path, set(released))
        try:
            names.assert_none_lost(tmp_path, set(present))
        except AssertionError as failure:
            return str(failure).splitlines()[1:]
        return []

    return check


def edited(text: str, old: str, new: str) -> str:
    assert old in text
    return text.replace(old, new)


def test_an_empty_record_is_no_pass(tmp_path):
    names.write_record(tmp_path, set())
    with pytest.raises(AssertionError, match="is empty"):
        names.assert_none_lost(tmp_path, {"c TENON_OK = 0"})


@pytest.fixture(scope="module")
def flags():
    return set(command_names.flags())


@pytest.mark.parametrize(
    ("present", "released", "missed"),
    [
        ("  --strict ", "  --exact  ", ["tenon run --exact"]),
        ("-i [ --input ]", "-f [ --input ]", ["tenon run -f VALUE"]),
        ("  --threads N", "  --threads  ", ["tenon run --threads"]),
        ("  --strict  ", "  --strict N", ["tenon run --strict VALUE"]),
        ("  --strict ", "", []),
    ],
)
def test_a_flag_keeps_its_names_and_whether_it_takes_a_value(
    lost, flags, present, released, missed
):
    released_help = edited(cli("run", "--help").stdout, present, released)
    assert lost(command_names.flags_in(released_help, "run"), flags) == missed


def test_a_lost_command_is_found(lost, flags):
    assert lost([*flags, "tenon serve --help"], flags) == ["tenon serve --help"]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return set(command_names.json_keys(tmp_path_factory.mktemp("keys")))


@pytest.mark.parametrize(
    ("doctor", "missed"),
    [
        (lambda report: report.update(mean_ms=1.5), [".mean_ms: number"]),
        (lambda report: report.update(runs="1"), [".runs: text"]),
        (lambda report: report["profile"][-1].update(bytes=8), [".profile[].bytes: number"]),
        (lambda report: report.update(median_ms=2), []),
        (lambda report: report.pop("profile"), []),
    ],
)
def test_a_json_key_keeps_its_place_and_kind(lost, keys, doctor, missed):
    call = "tenon bench --json "
    report = cli_json("bench", MODEL, "--runs=1", "--profile")
    doctor(report)
    assert lost(command_names.keys_in(report, call), keys) == [call + each for each in missed]


def test_keys_that_only_some_reports_have_are_listed(keys):
    assert keys >= {
        "tenon bench --trace .traceEvents[].args.node: text",
        "tenon check-plugin --json .checks[].cpu_us: number",
        "tenon check-plugin --json .checks[].folder: text",
        "tenon check-plugin --json .checks[].saved: text",
        "tenon explain --json .steps[].declined[].reason: text",
        "tenon plugins --json .skipped[].reason: text",
        "tenon quantize --json .layers[].error: number",
    }


@pytest.mark.parametrize(
    ("convert", "missed"),
    [
        (lambda source, path, *, prepare=False, **options: 0, "(source, target)"),
        (lambda target, source, *, prepare=False, **options: 0, "(source, target)"),
        (lambda source, target, how, *, prepare=False, **options: 0, "(source, target)"),
        (lambda source, target, *, how, prepare=False, **options: 0, "(source, target)"),
        (lambda source, target, /, *, prepare=False, **options: 0, " takes source"),
        (lambda source, target, *, prepare=True, **options: 0, " has prepare=False"),
        (lambda source, target, *, prepare=False: 0, " takes **"),
        (lambda source, target=None, prepare=False, *, how=1, **options: 0, None),
    ],
)
def test_a_python_function_keeps_each_way_to_call_it(lost, monkeypatch, convert, missed):
    released = list(python_names.public_names())
    monkeypatch.setattr(tenon, "convert", convert)
    found = lost(released, python_names.public_names())
    assert (f"python convert{missed}" in found) if missed else found == []


def test_lost_python_names_are_found(lost, monkeypatch):
    released = [*python_names.public_names(), "python Status.FILE = 99"]
    monkeypatch.setattr(tenon, "__all__", [name for name in tenon.__all__ if name != "version"])
    monkeypatch.delattr(tenon.RunOptions, "terminate")
    monkeypatch.delitem(tenon.Model.__annotations__, "inputs")
    monkeypatch.delitem(tenon.Options.__annotations__, "threads")
    missed = ["Model.inputs", "Options.threads", "RunOptions.terminate", "Status.FILE = 99"]
    assert lost(released, python_names.public_names()) == [
        f"python {name}" for name in [*missed, "version"]
    ]


def test_no_attribute_of_an_instance_escapes_the_record():
    familiar = tenon.InferenceSession(MODEL)
    session = tenon.Session(familiar.model)
    session.run({"image": np.zeros((1, 1, 8, 8), "f")})
    error = tenon.Error(tenon.Status.FILE, "")
    for each in (familiar, session, session.model, *session.tensors(), tenon.Pool(1), error):
        public = {name for name in vars(each) if not name.startswith("_")}
        assert public <= python_names.attributes(type(each))


@pytest.mark.parametrize(
    ("old", "new", "missed"),
    [
        ("size()", "length()", ["Box::size takes 0"]),
        ("margin = 0", "margin", ["Box::Box takes 1"]),
        (
            "  template <class T> T read",
            "private: template <class T> T read",
            ["Box::read takes 1"],
        ),
        ("T value", "T value, T other", ["twice takes 1"]),
        ("near, far", "near", ["Way::far"]),
        ("T value", "T value, T other = {}", []),
        ("hidden", "secret", []),
        ("inner", "other", []),
        ("namespace api", "namespace v2", []),
    ],
)
def test_a_cpp_name_stays_public_and_callable(lost, tmp_path, old, new, missed):
    def listed(text: str) -> list[str]:
        return list(header_names.cpp_names(write(tmp_path / "a.hpp", text.encode()).parent))

    found = lost(listed(HEADER), listed(edited(HEADER, old, new)))
    assert found == [f"c++ tenon::{name}" for name in missed]


def test_an_enumerator_must_state_its_value(tmp_path):
    write(tmp_path / "a.h", b"enum { TENON_FIRST = 1, TENON_NEXT };")
    with pytest.raises(AssertionError, match="TENON_NEXT must state its value"):
        list(header_names.constants(tmp_path))
