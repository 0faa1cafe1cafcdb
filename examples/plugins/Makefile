# Builds the example plugins into $(BUILD). Each can be built alone: make build/duplicates.wasm needs only Go.

BUILD ?= build
SDK := ../../plugins/sdk
GO_SDK := $(wildcard $(SDK)/go/recod/*.go)
CLANG ?= clang
# With the stack first, one that overflows traps, and does not overwrite the data.
LINK := -Wl,--no-entry,--stack-first,-z,stack-size=1048576

.PHONY: all
all: $(addprefix $(BUILD)/,freshness.wasm duplicates.wasm pareto.wasm blockwords.wasm model modelserver)

$(BUILD)/freshness.wasm: freshness/freshness.rs $(SDK)/rust/recod.rs | $(BUILD)
	rustc --edition 2021 --target wasm32-unknown-unknown --crate-type cdylib -O -C lto -C strip=debuginfo -o $@ $<

$(BUILD)/duplicates.wasm: duplicates/main.go $(GO_SDK)
	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o $@ ./duplicates

$(BUILD)/pareto.wasm: pareto/pareto.c $(SDK)/c/recod.h | $(BUILD)
	$(CLANG) --target=wasm32 -O2 -Wall -Wextra -mbulk-memory -nostdlib $(LINK) -I $(SDK)/c -o $@ $<

$(BUILD)/blockwords.wasm: blockwords/blockwords.ts $(wildcard $(SDK)/assemblyscript/*.ts)
	npx --yes --package assemblyscript@0.28.20 asc $< $(SDK)/assemblyscript/exports.ts \
		--exportStart _initialize --use abort=$(SDK)/assemblyscript/index/logAndAbort -O3 -o $@

$(BUILD)/model $(BUILD)/modelserver: $(BUILD)/%: %/main.go $(GO_SDK)
	go build -o $@ ./$*

$(BUILD):
	mkdir -p $@
