# The Python package is tested in place, over the extension and the command of the dev profile.
PYTHON_ENV := target/python

.PHONY: test-python lint-python

test: test-python
lint: lint-python

test-python: build $(PYTHON_ENV)/installed
	install target/debug/lib_native.so python/hivemem/_native.abi3.so
	PATH="$(CURDIR)/target/debug:$$PATH" PYTHONPATH="$(CURDIR)/python" PYTHONDONTWRITEBYTECODE= \
		$(PYTHON_ENV)/bin/python -m pytest $(PYTEST)

lint-python: $(PYTHON_ENV)/installed
	$(PYTHON_ENV)/bin/mypy

# Few of torch's modules are ever imported, so those are compiled as the tests import them.
$(PYTHON_ENV)/installed: python/tests/requirements.txt
	python3 -m venv $(PYTHON_ENV)
	$(PYTHON_ENV)/bin/pip install --quiet --no-compile --requirement $<
	touch $@
