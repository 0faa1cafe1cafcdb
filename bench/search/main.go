// Command search times the vector index on the files that ../peers/vectors.py has made in a folder, and prints JSON.
// It is a program of its own so that a benchmark can run it without AVX2.
package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

func main() {
	folder := os.Args[1]
	var made struct {
		Length int
		Truth  [][]int // the true neighbours of each query
	}
	must(json.Unmarshal(read(folder, "made.json"), &made))
	index := build(read(folder, "vectors.f32"), made.Length)
	queries := slices.Collect(slices.Chunk(decode(read(folder, "queries.f32")), made.Length))

	var arena value.Arena
	var took time.Duration
	var hits, wanted float64
	for i, query := range queries {
		arena.Reset()
		began := time.Now()
		found, err := index.Search(&arena, vectors.Query{Vector: query, Take: len(made.Truth[i]), Deadline: began.Add(time.Minute)})
		took += time.Since(began)
		must(err)
		hits += countHits(found, made.Truth[i])
		wanted += float64(len(made.Truth[i]))
	}
	must(json.NewEncoder(os.Stdout).Encode(map[string]float64{
		"micros": float64(took.Microseconds()) / float64(len(queries)),
		"recall": hits / wanted,
	}))
}

const bytesPerNumber = 4

// build indexes the vectors of a file. The id of each is its position.
func build(file []byte, length int) *vectors.Index {
	size := length * bytesPerNumber
	builder := vectors.NewBuilder(vectors.Cosine, length, len(file)/size)
	for row := range len(file) / size {
		builder.Add(strconv.Itoa(row), decode(file[row*size:][:size]), 0)
	}
	index, err := builder.Index(context.Background())
	must(err)
	return index
}

func decode(data []byte) (numbers []float64) {
	for number := range slices.Chunk(data, bytesPerNumber) {
		numbers = append(numbers, float64(math.Float32frombits(binary.LittleEndian.Uint32(number))))
	}
	return numbers
}

func countHits(found []value.Entry, truth []int) (hits float64) {
	for _, entry := range found {
		row, err := strconv.Atoi(entry.ID)
		must(err)
		if slices.Contains(truth, row) {
			hits++
		}
	}
	return hits
}

func read(folder, name string) []byte {
	data, err := os.ReadFile(filepath.Join(folder, name))
	must(err)
	return data
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
