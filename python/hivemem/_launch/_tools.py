"""Carrying what a test runner has set up over to the ranks: pytest's assertions, faulthandler, coverage and skips."""

from __future__ import annotations

import ast
import contextlib
import faulthandler
import importlib.machinery
import importlib.util
import sys
from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal, cast

_COVERAGE_OPTIONS = ("branch", "source", "source_pkgs", "include", "omit")


@dataclass
class Tools:
    """Those that the launching process uses. A spawned rank unpickles this ahead of its function's module."""

    rewritten_files: dict[str, str]
    """The modules whose assertions pytest has made to show their values."""
    has_faulthandler: bool
    coverage_options: dict[str, Any] | None

    @staticmethod
    def of_this_process() -> Tools:
        rewritten = {}
        if "pytest" in sys.modules:
            for name, module in list(sys.modules.items()):
                names = object.__getattribute__(module, "__dict__") if isinstance(module, type(sys)) else {}
                if "@pytest_ar" in names and not name.startswith("_pytest"):
                    rewritten[name] = names["__file__"]
        options = None
        if coverage := _current_coverage():
            options = {name: coverage.get_option(f"run:{name}") for name in _COVERAGE_OPTIONS}
            options["config_file"] = coverage.config.config_file or False
        return Tools(rewritten, faulthandler.is_enabled(), options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.rewritten_files:
            sys.meta_path.insert(0, _RewritingFinder(self.rewritten_files))
            sys.meta_path.append(_ParentFinder(self.rewritten_files))
        if self.has_faulthandler:
            faulthandler.enable(2)


class _RewritingFinder:
    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name not in self._files:
            return None
        file = self._files[name]
        return importlib.util.spec_from_file_location(name, file, loader=_RewritingLoader(name, file))


class _ParentFinder(_RewritingFinder):
    """pytest may name a module after folders that cannot be imported. Each then gets an empty package."""

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        is_parent = any(module.startswith(f"{name}.") for module in self._files)
        return importlib.machinery.ModuleSpec(name, None, is_package=True) if is_parent else None


class _RewritingLoader(importlib.machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """It neither reads nor writes the cache, which is for the plain module."""
        source = self.get_data(self.path)
        tree = ast.parse(source, self.path)
        importlib.import_module("_pytest.assertion.rewrite").rewrite_asserts(tree, source, self.path)
        return compile(tree, self.path, "exec", dont_inherit=True)


def _current_coverage() -> Any:
    measurer = getattr(sys.modules.get("coverage"), "Coverage", None)
    return measurer and measurer.current()


class RankCoverage:
    """Measures a rank's lines in memory, for its launcher to add to its own."""

    def __init__(self, options: dict[str, Any] | None) -> None:
        self._coverage = None
        if options is not None:
            self._coverage = importlib.import_module("coverage").Coverage(data_file=None, **options)
            self._coverage.set_option(
                "run:disable_warnings", ["no-data-collected", "module-not-measured", "module-not-imported"]
            )
            self._coverage.start()

    def stop(self) -> bytes | None:
        """Gives all that was measured. A later call gives it again, which is harmless to add twice."""
        if self._coverage is None:
            return None
        self._coverage.stop()
        return bytes(self._coverage.get_data().dumps())


def add_coverage(measured: bytes | None) -> None:
    if measured is not None and (coverage := _current_coverage()):
        data = sys.modules["coverage"].CoverageData(no_disk=True)
        data.loads(measured)
        coverage.get_data().update(data)


@dataclass
class Skip:
    """A rank's wish to skip the test. pytest's own exception cannot be pickled."""

    reason: str
    kind: Literal["skip", "xfail", "unittest"]

    @staticmethod
    def of(error: BaseException) -> Skip | None:
        pytest, unittest = sys.modules.get("pytest"), sys.modules.get("unittest")
        if pytest and isinstance(error, pytest.skip.Exception):
            return Skip(error.msg, "skip")
        if pytest and isinstance(error, pytest.xfail.Exception):
            return Skip(error.msg, "xfail")
        return Skip(str(error), "unittest") if unittest and isinstance(error, unittest.SkipTest) else None

    def exception(self) -> BaseException:
        if self.kind == "unittest":
            return cast(BaseException, importlib.import_module("unittest").SkipTest(self.reason))
        return cast(BaseException, getattr(importlib.import_module("pytest"), self.kind).Exception(self.reason))


def let_subtests_raise() -> None:
    """A subtest would note its failure in this process's copy of the results, and go on."""
    for module, owner, method in ("unittest", "TestCase", "subTest"), ("pytest", "Subtests", "test"):
        if found := getattr(sys.modules.get(module), owner, None):
            setattr(found, method, lambda *_, **__: contextlib.nullcontext())


def is_failed_assertion(error: BaseException) -> bool:
    is_of_pytest = "pytest" in sys.modules and isinstance(error, sys.modules["pytest"].fail.Exception)
    return is_of_pytest or isinstance(error, AssertionError)
