"""Compile a kernel, or load it from the user's cache folder. JAX's own cache is global state."""

import hashlib
import os
import pickle
import platform
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from uuid import uuid4

import jax
import numpy as np
from jax.experimental import serialize_executable
from platformdirs import user_cache_path

from mixcheck.core.arrays import jax_settings

# Our kernels are small loops. They compile faster with these options, and run up to twice as fast.
_OPTIONS: dict[str, Any] = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_use_fusion_emitters": False,
}
_MOST_ENTRIES = 1000  # of about 200 kB each
_DIGEST_BYTES = hashlib.sha256().digest_size
# Read now, since an upgrade may replace the files while a process runs.
_SOURCE = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[2].rglob("*.py"))))
).hexdigest()
_TRACING = Lock()  # NumPyro's handlers and settings are global
_IN_LAPACK = Lock()


class Program(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # their shapes alone will do
    outputs: Any = None  # what its caller must know of them without tracing it


class Kernel(NamedTuple):
    """Compiled code, which several threads may call at once."""

    run: Callable[..., Any]
    outputs: Any


def shaped(*shape: int) -> Any:
    """A stand-in for a float64 array, from which code is compiled."""
    return jax.ShapeDtypeStruct(shape, np.float64)


def kernel_of(define: Callable[..., Program], *static: Hashable) -> Kernel:
    """Of `define(*static)`, which must depend on nothing else. Each is compiled only once."""
    lock, slot = _slot(define, static)
    with lock:
        if not slot:
            with jax_settings():
                entry = _entry_for(define, static)
                slot.append((entry and _loaded(entry)) or _compiled(define, static, entry))
    return slot[0]


@lru_cache(maxsize=512)
def _slot(define: Any, static: Any) -> tuple[Lock, list[Kernel]]:
    return Lock(), []


def _compiled(define: Callable[..., Program], static: Any, entry: Path | None) -> Kernel:
    with _TRACING:
        function, arguments, outputs = define(*static)
        lowered = jax.jit(function).lower(*arguments)
        if "@lapack_" in lowered.as_text():  # only tracing sets that up, so it cannot be stored
            return Kernel(partial(_in_turn, _with_known_options(lowered)), outputs)
        if entry and jax.config.values["jax_compilation_cache_dir"]:
            # What JAX loads from its own cache is stored without its code. A new name misses it.
            renamed: Any = partial(function)
            renamed.__name__ = f"mixcheck_{uuid4().hex}"
            lowered = jax.jit(renamed).lower(*arguments)
    compiled = _with_known_options(lowered)
    if entry:
        _store(entry, compiled, outputs)
    return Kernel(compiled, outputs)


def _in_turn(compiled: Any, *values: Any) -> Any:
    """jaxlib's LAPACK kernels block a thread of XLA's pool until that same pool has worked through
    their batch. As many of them at once as the pool has threads wait for ever.
    """
    with _IN_LAPACK:
        return jax.block_until_ready(compiled(*values))


def _with_known_options(lowered: Any) -> Any:
    """Each version of XLA knows only some of them, and names one that it refuses."""
    options = dict(_OPTIONS)
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError as error:
        if not (refused := [name for name in options if name in str(error)]):
            raise
        _OPTIONS.pop(refused[0], None)
        return _with_known_options(lowered)


def _entry_for(define: Any, static: Any) -> Path | None:
    """It heeds the settings by which users move JAX's own cache, or turn it off."""
    settings = jax.config.values
    if settings["jax_default_device"].platform != "cpu":
        return None
    if not settings["jax_enable_compilation_cache"]:
        return None
    key = repr((_environment(), _identity((define, static))))
    folder = settings["jax_compilation_cache_dir"] or user_cache_path("mixcheck") / "compiled"
    return Path(folder, f"{hashlib.sha256(key.encode()).hexdigest()}.mixcheck")


@cache
def _environment() -> tuple[Any, ...]:
    """All else that compiled code depends on: our source, the libraries and the processor."""
    libraries = [version(name) for name in ("jax", "jaxlib", "numpyro", "numpy")]
    machine = platform.node(), np.show_config("dicts")["SIMD Extensions"], platform.python_version()
    return _SOURCE, libraries, machine, os.environ.get("XLA_FLAGS")


def _identity(value: Any) -> Any:
    """What a value is compared by, in a form that is the same in every process."""
    if hasattr(value, "__qualname__"):  # a class or a function
        return f"{value.__module__}.{value.__qualname__}"
    if is_dataclass(value):
        compared = (getattr(value, each.name) for each in fields(value) if each.compare)
        return _identity((type(value), *compared))
    return tuple(map(_identity, value)) if isinstance(value, tuple) else value


def _loaded(entry: Path) -> Kernel | None:
    """None if the entry is missing or damaged. XLA could crash on the latter, hence the digest."""
    with suppress(OSError, jax.errors.JaxRuntimeError):
        content, device = entry.read_bytes(), jax.config.values["jax_default_device"]
        if content[:_DIGEST_BYTES] == hashlib.sha256(content[_DIGEST_BYTES:]).digest():
            (code, ins, out), outputs = pickle.loads(content[_DIGEST_BYTES:])
            run = serialize_executable.deserialize_and_load(code, ins, out, device.client, [device])
            return Kernel(run, outputs)
    return None


def _store(entry: Path, compiled: Any, outputs: Any) -> None:
    """A folder that is full or read-only costs nothing but the time to compile again."""
    with suppress(OSError, jax.errors.JaxRuntimeError):
        content = pickle.dumps((serialize_executable.serialize(compiled), outputs))
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = entry.with_stem(uuid4().hex)
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(entry)
        if len(entries := list(entry.parent.glob("*.mixcheck"))) > _MOST_ENTRIES:
            for oldest in sorted(entries, key=os.path.getmtime)[: _MOST_ENTRIES // 10]:
                oldest.unlink()
