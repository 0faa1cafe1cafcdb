# recod itself needs only `go build ./cmd/recod`. These targets are for the network stores.

.PHONY: cluster hbase

# Starts memcached, Redis and HBase on loopback, and serves the video example on them.
cluster: hbase
	go build -o build/cluster ./examples/cluster
	build/cluster

# Fetches HBase, which needs Java and Maven. Without it, its tests are skipped.
hbase: build/hbase

build/hbase: internal/servers/pom.xml
	rm -rf $@ $@.part
	mvn -B -q -f $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$(CURDIR)/$@.part"
	mv $@.part $@
