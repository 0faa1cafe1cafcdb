# Installs the packages, makes the model, and copies the SDK, as `recod plugin new` would.

PYTHON ?= python3
SDK ?= ../../../plugins/sdk/python/recod

.PHONY: all
all: model.onnx recod/__init__.py

.venv/packages.txt: requirements.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -r requirements.txt
	.venv/bin/python -m pip freeze >$@.new
	mv $@.new $@

# The rename keeps a running daemon from reading half a model.
model.onnx: make_model.py | .venv/packages.txt
	.venv/bin/python make_model.py $@.new
	mv $@.new $@

recod/__init__.py: $(wildcard $(SDK)/*.py)
	mkdir -p recod
	cp $^ recod
