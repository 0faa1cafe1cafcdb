package vectors

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/recod/recod/value"
)

// ExactUpTo is the most vectors that an index scans whole. Below it, partitions save too little time to be worth a miss.
const ExactUpTo = 150_000

// The settings of k-means.
const (
	samplesPerPartition = 48
	trainingRounds      = 6
)

// partitions divides the rows of a segment into runs of similar vectors.
type partitions struct {
	centres matrix
	// spreads has the root mean square distance of each partition's vectors from its centre.
	spreads []float64
	// starts has the first row of each partition, and lastly the number of rows.
	starts []int
}

func (p *partitions) bytes() int {
	if p == nil {
		return 0
	}
	return p.centres.bytes() + 16*len(p.spreads)
}

// rank starts to rank the partitions by how well their best vectors are likely to score.
func (p *partitions) rank(ranking *value.Ranking, a *value.Arena, q *probe, queryNorm float64) {
	// A vector's distance from its centre is spread over all the dimensions, and only one of them is the query's.
	const deviations = 2
	optimism := deviations * queryNorm / math.Sqrt(float64(p.centres.length))
	promise := a.Nums(p.centres.rows)
	p.centres.estimate(q, promise)
	for i, spread := range p.spreads {
		promise[i] += optimism * spread
	}
	ranking.Start(a, a.Sequence(len(promise)), promise)
}

// estimate sets products to about the product of a probe and each row.
func (m *matrix) estimate(q *probe, products []float64) {
	var bounds [rowsPerBlock]float32
	unbiased := probe{codes: q.codes}
	for from := 0; from < m.rows; from += rowsPerBlock {
		block := products[from:min(from+rowsPerBlock, m.rows)]
		m.scan(&unbiased, from, len(block), 0, &bounds)
		for i := range block {
			block[i] = float64(bounds[i]) * q.unit
		}
	}
}

// partition clusters the Builder's rows by k-means, and reorders them so that each cluster is a run.
func (b *Builder) partition(ctx context.Context) error {
	count := 2 * int(math.Sqrt(float64(b.rows)))
	random := rand.New(rand.NewPCG(1, 1))
	k := newClustering(&b.matrix, count)
	k.moveCentres(random)
	for range trainingRounds {
		for range samplesPerPartition * count {
			k.assign(random.IntN(b.rows))
		}
		k.moveCentres(random)
		if err := ctx.Err(); err != nil {
			return err
		}
	}

	p := &partitions{spreads: make([]float64, count), starts: make([]int, count+1)}
	destinations := make([]int32, b.rows)
	for row := range destinations {
		cluster := k.assign(row)
		destinations[row] = int32(cluster)
		p.spreads[cluster] += squaredNorm(k.vector)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	for cluster, size := range k.sizes {
		p.starts[cluster+1] = p.starts[cluster] + size
		p.spreads[cluster] /= float64(max(size, 1))
	}
	k.moveCentres(random)
	p.centres = k.centres
	for cluster, meanSquare := range p.spreads {
		p.spreads[cluster] = math.Sqrt(max(meanSquare-2*k.halfSquares[cluster], 0))
	}
	filled := make([]int, count)
	for row, cluster := range destinations {
		destinations[row] = int32(p.starts[cluster] + filled[cluster])
		filled[cluster]++
	}
	b.reorder(destinations)
	b.partitions = p
	return nil
}

// clustering is the state of k-means.
type clustering struct {
	data    *matrix
	centres matrix
	// halfSquares has half the squared norm of each centre. The nearest centre has the highest product minus that.
	halfSquares []float64
	// sums and sizes describe the rows that have been assigned to each cluster since the centres last moved.
	sums  [][]float64
	sizes []int

	vector   []float64 // the row that was assigned last
	probe    probe
	products []float64
}

func newClustering(data *matrix, count int) *clustering {
	k := &clustering{
		data: data, halfSquares: make([]float64, count), sizes: make([]int, count),
		vector: make([]float64, data.length), products: make([]float64, count),
	}
	for range count {
		k.sums = append(k.sums, make([]float64, data.length))
	}
	return k
}

// assign adds a row to the cluster with the nearest centre, and returns that cluster.
func (k *clustering) assign(row int) (nearest int) {
	k.data.read(k.vector, row)
	k.probe.quantise(k.vector, k.data.stride)
	k.centres.estimate(&k.probe, k.products)
	best := math.Inf(-1)
	for cluster, product := range k.products {
		if nearness := product - k.halfSquares[cluster]; nearness > best {
			best = nearness
			nearest = cluster
		}
	}
	k.data.addTo(k.sums[nearest], row, 1)
	k.sizes[nearest]++
	return nearest
}

// moveCentres moves each centre to the mean of its rows, and empties the clusters. A centre with no rows moves to a random row.
func (k *clustering) moveCentres(random *rand.Rand) {
	k.centres = newMatrix(k.data.length, len(k.sums))
	for cluster, sum := range k.sums {
		if k.sizes[cluster] == 0 {
			k.data.read(sum, random.IntN(k.data.rows))
		}
		size := float64(max(k.sizes[cluster], 1))
		k.centres.add(sum, size)
		k.halfSquares[cluster] = squaredNorm(sum) / (2 * size * size)
		clear(sum)
	}
	k.centres.pad()
	clear(k.sizes)
}
