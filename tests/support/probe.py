"""The options that load the plugins of this folder."""

from support.programs import BUILD


def with_probe(backends="probe", **options):
    folder = BUILD / "test-plugins" / "probe"
    return {"plugin_dir": [folder], "backends": backends, **options}


def with_vendor(backends, **options):
    """vendor_plugin.cpp, beside the others."""
    [probe] = with_probe()["plugin_dir"]
    return {"plugin_dir": [probe, probe.with_name("vendor")], "backends": backends, **options}
