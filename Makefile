# recod itself needs only `go build ./cmd/recod`. These targets are for the network stores, measuring and releasing.

.PHONY: cluster fleet-drill hbase kafka collector

# Starts memcached, Redis and HBase on loopback, and serves the video example on them.
cluster: hbase
	go build -o build/cluster ./examples/cluster
	build/cluster

# Takes three nodes behind nginx through a frozen store, a kill -9, a migration and 100 reloads, under load.
# It needs Debian's nginx, memcached, redis-server, zookeeper and prometheus-alertmanager.
fleet-drill:
	RECOD_TEST_SERVERS=required go test ./examples/cluster/fleet -run '^$$' -bench Drill -benchtime 1x -timeout 15m

# Fetch HBase and Kafka, which need Java and Maven. Without them, their tests are skipped.
hbase: build/hbase
kafka: build/kafka

build/hbase: internal/testservers/pom.xml
build/kafka: internal/testservers/kafka.pom.xml
build/hbase build/kafka:
	rm -rf $@ $@.part
	mvn -B -q -f $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$(CURDIR)/$@.part"
	mv $@.part $@

# Builds the OpenTelemetry Collector, from a module of its own. Without it, its test is skipped.
collector: build/collector
build/collector: $(wildcard internal/testservers/collector/*)
	go build -C internal/testservers/collector -o "$(CURDIR)/$@" .

# Measures the daemon against its targets, and then its parts. It takes an hour, and needs Linux,
# 16 GiB of memory, memcached, Redis, clang, Rust and bench/peers/requirements.txt. bench/doc.go says how to run less.
.PHONY: bench
bench:
	go test ./bench -run '^$$' -bench . -benchtime 1x -timeout 90m; met=$$?; \
		go test ./engine ./sources/local -run '^$$' -bench 'Warm|Candidates|GetPut' && exit $$met

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
VERSION_PACKAGE = $(shell go list -m)/cmd/recod/internal/version
RELEASE_LDFLAGS = -s -w -X $(VERSION_PACKAGE).release=$(VERSION) -X $(VERSION_PACKAGE).commit=$(COMMIT)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SHIPPED = README.md CHANGELOG.md CONTRIBUTING.md docs examples/rules plugins/sdk/testdata/vectors.json $(addprefix examples/cluster/,stores.yaml nginx.conf recod.service monitoring fleet/rules)
# Named one by one, so that an archive never has the secrets that a user keeps beside them.
SHIPPED += $(addprefix examples/deploy/,.gitignore compose.yaml kustomization.yaml kubernetes rules)
SHIPPED += $(addprefix examples/plugins/onnx/,.gitignore Makefile make_model.py plugin.py requirements.txt rules.yaml)

# Writes an archive for each platform into dist, with their checksums.
.PHONY: dist
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=recod-$(VERSION)-$$os-$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -o dist/$$name/recod \
			-ldflags "$(RELEASE_LDFLAGS)" ./cmd/recod; \
		tar -cf - --exclude="*.go" --exclude=recod-data $(SHIPPED) | tar -xf - -C dist/$$name; \
		COPYFILE_DISABLE=1 tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz >SHA256SUMS

# Writes a container image, with no container engine. docs/deployment.md says how to load it and push it.
.PHONY: image
IMAGE ?= recod:local
ARCH ?= $(shell go env GOHOSTARCH)
IMAGE_FILE ?= build/recod-$(ARCH).tar
TRIMPATH = -trimpath
image:
	set -e; work=$$(mktemp -d); trap 'rm -r "$$work"' EXIT; \
	CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build $(TRIMPATH) -buildvcs=false -ldflags "$(RELEASE_LDFLAGS)" -o "$$work/recod" ./cmd/recod; \
	GOOS= GOARCH= go -C tools/image build -o "$$work/image" .; \
	mkdir -p "$$(dirname "$(IMAGE_FILE)")"; \
	"$$work/image" -binary "$$work/recod" -arch $(ARCH) -name "$(IMAGE)" -version "$(VERSION)" -commit "$(COMMIT)" -output "$(IMAGE_FILE)"

# Runs every fuzz target in turn. docs/testing.md says what each checks. Go would spend up to a minute
# shrinking each new input, which is more than a target's turn.
.PHONY: fuzz
FUZZTIME ?= 30s
fuzz:
	grep -ro --include '*_test.go' '^func Fuzz[A-Za-z0-9_]*' * | sed 's|/[^/]*:func||' | while read -r package target; do \
		go test "./$$package" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(FUZZFLAGS) || exit; \
	done

# Kills the daemon and load 100 times each, and checks the embedded store; and tries the limits under a memory cap.
.PHONY: crash-drill limits-drill
SEED ?= 1
crash-drill:
	go test ./bench/drill -run '^$$' -bench Crashes -benchtime 1x -timeout 30m -seed $(SEED)
limits-drill: hbase
	RECOD_TEST_SERVERS=required go test ./bench/drill -run '^$$' -bench Limits -benchtime 1x -timeout 30m

# Kills two nodes and the broker while an input consumes and pages are served. It needs Redis.
.PHONY: kafka-drill
kafka-drill: kafka
	RECOD_TEST_SERVERS=required go test ./bench/drill -run '^$$' -bench KafkaDrill -benchtime 1x -timeout 15m
