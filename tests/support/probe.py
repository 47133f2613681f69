"""The options that load the plugin of probe_plugin.cpp."""

from tenon._library import library_path


def with_probe(backends="probe", **options):
    folder = library_path().parent.parent / "test-plugins" / "probe"
    return {"plugin_dir": [folder], "backends": backends, **options}
