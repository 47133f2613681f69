"""InferenceSession: a model, and as many sessions of it as there are threads running it."""

import contextlib
import copy
import functools
import itertools
import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, Unpack

import numpy as np

from .._errors import Error, Status
from .._model import Model, Source, settle
from .._options import Options, option_texts
from .._session import Session
from .._tensors import Array, TensorLike
from .descriptions import ModelMetadata, NodeArg, describe_model, describe_port
from .options import RunOptions, SessionOptions, ignored_settings, lacking, model_options
from .providers import ProviderOptions, Providers, choose

Feed = Mapping[str, TensorLike]

_profile_numbers = itertools.count()


class _Runner:
    """Lends each run a session that no other is using."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._dtypes = {port.name: port.dtype for port in model.inputs}
        self._indices = {port.name: index for index, port in enumerate(model.outputs)}
        self._idle: list[Session] = []

    def run(
        self, names: Sequence[str] | None, feed: Feed, options: RunOptions | None
    ) -> list[Array]:
        try:
            session = self._idle.pop()
        except IndexError:
            session = Session(self.model)
        try:
            return self.run_on(session, names, feed, options)
        finally:
            self._idle.append(session)

    def run_on(
        self, session: Session, names: Sequence[str] | None, feed: Feed, options: RunOptions | None
    ) -> list[Array]:
        if missing := [name for name in self._dtypes if name not in feed]:
            raise ValueError(f"the feed lacks the inputs {missing}; it has {list(feed)}")
        indices = self._find_outputs(names) if names else range(len(self.model.outputs))
        try:
            session.bind({name: self._typed(name, value) for name, value in feed.items()})
            if options is None:
                session.execute()
            else:
                with options._watch(session):
                    session.execute()
            return [session.output(index) for index in indices]
        finally:
            session.release()

    def _find_outputs(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f"output_names is a list, such as [{names!r}]")
        try:
            return [self._indices[name] for name in names]
        except KeyError as error:
            message = f'the model has no output "{error.args[0]}"; it has {list(self._indices)}'
            raise Error(Status.INVALID_ARGUMENT, message) from None

    def _typed(self, name: str, value: TensorLike) -> TensorLike:
        """Python's own numbers have no dtype, so they take the input's."""
        return np.asarray(value, self._dtypes.get(name)) if isinstance(value, list) else value


class _Profile:
    """One session that traces every run, so that runs take turns."""

    def __init__(self, model: Model, prefix: str) -> None:
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        self.path = f"{prefix}_{stamp}_{os.getpid()}_{next(_profile_numbers)}.json"
        self.session = Session(model)
        self.trace = contextlib.ExitStack()
        self.trace.enter_context(self.session.trace(self.path))
        self.turn = threading.Lock()


class InferenceSession:
    """As onnxruntime.InferenceSession. Further keywords are the options of `tenon.Model`.

    Any number of threads may call `run` at once. It pickles as its arguments.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._source = settle(path_or_bytes)
        self._settings = copy.deepcopy(sess_options or SessionOptions())
        self._options = options
        self._profile: _Profile | None = None
        self._load(providers, provider_options)

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(type(self), **self._options)
        return make, (self._source, self._settings, *self._asked)

    @property
    def model(self) -> Model:
        return self._runner.model

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The named outputs, or all of them. The arrays are the caller's: nothing changes them."""
        if (profile := self._profile) is not None:
            with profile.turn:
                return self._runner.run_on(profile.session, output_names, input_feed, run_options)
        return self._runner.run(output_names, input_feed, run_options)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Array], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a thread of its own, which then calls callback(results, user_data, error)."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                results, failure = self.run(output_names, feed, run_options), ""
            except Exception as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        threading.Thread(target=work).start()

    def get_inputs(self) -> list[NodeArg]:
        return list(map(describe_port, self.model.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(describe_port, self.model.outputs))

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: an initializer is a constant, even if the model lists it as an input."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return describe_model(self.model)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return copy.deepcopy(self._providers)

    def get_session_options(self) -> SessionOptions:
        return copy.deepcopy(self._settings)

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """Loads the model again. If that fails, the session stays as it was."""
        self._load(providers, provider_options)

    def disable_fallback(self) -> None:
        """There is nothing to disable: a run that fails is never tried on other providers."""

    def end_profiling(self) -> str:
        """Completes the trace that `enable_profiling` started, and returns its file's name."""
        profile, self._profile = self._profile, None
        if profile is None:
            return ""
        with profile.turn:
            profile.trace.close()
        return profile.path

    def io_binding(self) -> NoReturn:
        way_out = "use bind and bind_outputs of tenon.Session(session.model)"
        raise lacking("InferenceSession.io_binding", way_out)

    def _load(
        self, providers: Providers | None, provider_options: Sequence[ProviderOptions] | None
    ) -> None:
        options: Options = {**model_options(self._settings), **self._options}
        if options.get("carry"):
            raise lacking("carry in an InferenceSession", "use tenon.Session, which holds a state")
        choice = choose(providers or (), provider_options, options)
        if choice.backends:
            options["backends"] = choice.backends + option_texts(
                "backends", options.get("backends")
            )
        options["option"] = choice.backend_options + option_texts("option", options.get("option"))
        ignored = (f"Tenon ignores {name}" for name in ignored_settings(self._settings))
        for message in (*ignored, *choice.warnings):
            warnings.warn(message, stacklevel=3)
        runner = _Runner(Model(self._source, **options))
        self.end_profiling()
        self._runner = runner
        self._providers = choice.providers
        self._asked = copy.deepcopy((providers, provider_options))
        if self._settings.enable_profiling:
            self._profile = _Profile(runner.model, self._settings.profile_file_prefix)
