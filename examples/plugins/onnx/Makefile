# Takes the SDK from the installed recod, installs the packages, and makes the model.

PYTHON ?= python3

.PHONY: all
all: recod/__init__.py model.onnx

.venv/packages.txt: requirements.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -r requirements.txt
	.venv/bin/python -m pip freeze >$@.new
	mv $@.new $@

# The rename keeps a running daemon from reading half a model.
model.onnx: make_model.py | .venv/packages.txt
	.venv/bin/python make_model.py $@.new
	mv $@.new $@

# Every new project has a copy of the SDK. To take that of a newer recod, delete the folder recod.
recod/__init__.py:
	set -e; project=$$(mktemp -d); trap 'rm -r "$$project"' EXIT; \
	recod plugin new "$$project" --lang python >/dev/null; \
	cp -R "$$project/recod" .
