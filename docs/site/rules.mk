# `make docs` builds the manual as a site. The Python reference is made by importing the package.
.PHONY: docs

docs: python-dev $(PYTHON_ENV)/site-installed
	PYTHONPATH="$(CURDIR)/python" $(PYTHON_ENV)/bin/sphinx-build --quiet --fail-on-warning --write-all --fresh-env \
		--conf-dir docs/site --doctree-dir target/site-cache . target/site
	cp target/site/README.html target/site/index.html

$(PYTHON_ENV)/site-installed: docs/site/requirements.txt | $(PYTHON_ENV)/installed
	$(PYTHON_ENV)/bin/pip install --quiet --no-compile --requirement $<
	touch $@
