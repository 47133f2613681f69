"""The options that load probe_plugin.cpp and lazy_device_plugin.cpp."""

from tenon._library import library_path


def with_probe(backends="probe", **options):
    folder = library_path().parent.parent / "test-plugins" / "probe"
    return {"plugin_dir": [folder], "backends": backends, **options}
