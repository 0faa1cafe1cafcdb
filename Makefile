# recod itself needs only `go build ./cmd/recod`. These targets are for the network stores.

.PHONY: cluster fleet-drill hbase

# Starts memcached, Redis and HBase on loopback, and serves the video example on them.
cluster: hbase
	go build -o build/cluster ./examples/cluster
	build/cluster

# Takes three nodes behind nginx through a frozen store, a kill -9, a migration and 100 reloads, under load.
# It needs Debian's nginx, memcached, redis-server, zookeeper and prometheus-alertmanager.
fleet-drill:
	RECOD_TEST_SERVERS=required go test ./examples/cluster/fleet -run '^$$' -bench Drill -benchtime 1x -timeout 15m

# Fetches HBase, which needs Java and Maven. Without it, its tests are skipped.
hbase: build/hbase

build/hbase: internal/servers/pom.xml
	rm -rf $@ $@.part
	mvn -B -q -f $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$(CURDIR)/$@.part"
	mv $@.part $@
