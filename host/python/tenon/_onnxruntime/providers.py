"""Turns a list of ONNX Runtime's execution providers into Tenon's backends and their options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._errors import Error, Status
from .._options import Options
from .._plugins import PluginReport, plugins

CPU_PROVIDER = "CPUExecutionProvider"
_BACKEND_OF = {"CUDAExecutionProvider": "cuda", "OpenCLExecutionProvider": "opencl"}

ProviderOptions = Mapping[str, object]
Providers = Sequence[str | tuple[str, ProviderOptions]]


@dataclass
class Choice:
    """What a list of providers comes to on this machine."""

    providers: dict[str, dict[str, str]] = field(default_factory=dict)  # with their options
    backends: list[str] = field(default_factory=list)
    backend_options: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, provider: str, options: ProviderOptions) -> None:
        self.providers[provider] = {key: str(value) for key, value in options.items()}
        is_ours = provider != CPU_PROVIDER and provider not in _BACKEND_OF
        backend = _BACKEND_OF.get(provider, provider)
        if provider != CPU_PROVIDER:
            self.backends.append(backend)
        for key, value in self.providers[provider].items():
            if is_ours:
                self.backend_options.append(f"{backend}.{key}={value}")
            elif key == "device_id" and provider != CPU_PROVIDER:
                self.backend_options.append(f"{backend}.device={value}")
            elif key == "user_compute_stream":
                message = f'Tenon has no option "{key}" of {provider}: use Session.set_stream'
                raise Error(Status.UNSUPPORTED, message)
            else:
                self.warnings.append(f'Tenon ignores the option "{key}" of {provider}')


def _pairs(
    providers: Providers, options: Sequence[ProviderOptions] | None
) -> list[tuple[str, ProviderOptions]]:
    if isinstance(providers, str):
        raise ValueError(f"providers is a list, such as [{providers!r}]")
    if options is None:
        return [(each, {}) if isinstance(each, str) else each for each in providers]
    names = [each for each in providers if isinstance(each, str)]
    if not len(providers) == len(names) == len(options):
        raise ValueError("provider_options needs one entry for each provider's name")
    return list(zip(names, options, strict=True))


def _absence(provider: str, report: PluginReport) -> str | None:
    backend = _BACKEND_OF.get(provider, provider)
    if any(each.name == backend for each in report.backends):
        return None
    reasons = (each.reason for each in report.skipped if f"_{backend}.so" in each.path)
    return f"{provider} is not available: {next(reasons, 'Tenon has no such backend here')}"


def choose(
    providers: Providers, provider_options: Sequence[ProviderOptions] | None, search: Options
) -> Choice:
    """A provider that is not there costs a warning if the list has another, and else an error."""
    choice = Choice()
    report = None
    for provider, options in _pairs(providers, provider_options):
        if provider == CPU_PROVIDER:
            choice.add(provider, options)
            break  # it runs everything
        report = report or plugins(**search)
        if absence := _absence(provider, report):
            choice.warnings.append(absence)
        elif provider not in choice.providers:
            choice.add(provider, options)
    if providers and not choice.providers:
        way_out = f'add "{CPU_PROVIDER}" to fall back on it'
        raise Error(Status.NO_BACKEND, "; ".join([*choice.warnings, way_out]))
    choice.providers.setdefault(CPU_PROVIDER, {})
    return choice


def get_all_providers() -> list[str]:
    return [*_BACKEND_OF, CPU_PROVIDER]


def get_available_providers() -> list[str]:
    """Those that start on this machine. A backend's own name is a provider's too."""
    names = {backend.name for backend in plugins().backends}
    return [*(name for name, backend in _BACKEND_OF.items() if backend in names), CPU_PROVIDER]


def get_device() -> str:
    return "GPU" if "CUDAExecutionProvider" in get_available_providers() else "CPU"
