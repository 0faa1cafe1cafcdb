// Package bench measures the daemon from outside, as a process on loopback, against its targets. It needs Linux.
//
// `make bench` runs every case, and prints a Markdown table. A case fails if it misses its target. To run one:
//
//	go test ./bench -run '^$' -bench Standard -rounds 3 -profiles /tmp
//
// Standard, Tenfold, LongIDs, Memcached, Home and Latency compare the daemon with ./baseline; main_test.go has their
// flags. These cases are long, and each has a flag that shrinks it:
//
//	go test ./bench -run '^$' -bench LargeCache -cache-scale 0.1
//	go test ./bench -run '^$' -bench Churn -churn-ids 1000000
//	go test ./bench -run '^$' -bench Soak -soak 30s
//	go test ./bench -run '^$' -bench Impressions -impression-users 10000
//
// SummedLists times the engine alone, and RankedPage serves the movies example. Both take MovieLens from -movielens, or
// generate data of its shape. PluginStep times a WASM step.
//
// RankedPage, Scoring and Training compare models with LightGBM and lleaves, which peers/requirements.txt installs.
//
// Vectors compares the vector index with faiss, which the same file installs. Exploration simulates a site with new uploads.
//
// Experiment judges a journal of 10 million lines.
//
// Trending runs three daemons on Redis, and stops one and kills another.
package bench
