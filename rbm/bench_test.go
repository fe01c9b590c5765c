package rbm_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
)

// BenchmarkWorkload does the work that bench/ times on the Python libraries.
func BenchmarkWorkload(b *testing.B) {
	const chains = 128
	m, err := rbm.Load("../bench/mnist-784x500.safetensors")
	require.NoError(b, err)
	_, test := mnist.Sample()
	data := dataset.Slice(test.Threshold(), 0, 10*chains)

	b.Run("gibbs", func(b *testing.B) {
		c, err := m.NewChains(m, ebm.Streams{N: chains})
		require.NoError(b, err)
		x := make([]float64, m.Dim())
		for i := range chains {
			mat.Row(x[:784], i, data)
			require.NoError(b, c.SetState(i, x))
		}
		benchmarkSweeps(b, c, 50)
	})
	for _, k := range []int{1, 10} {
		b.Run(fmt.Sprint("pcd", k), func(b *testing.B) {
			benchmarkUpdates(b, data, rbm.TrainSettings{
				Start: m, Method: rbm.PCD{Sweeps: k}, BatchSize: chains, Rate: optim.Constant(1e-4), Uncentered: true,
			})
		})
	}
	b.Run("ais", func(b *testing.B) {
		const steps = 500
		report(b, chains*steps, "sweeps/s", func() error {
			_, err := m.AIS(b.Context(), rbm.AISSettings{Data: data, Chains: chains, Steps: steps})
			return err
		})
	})
}

// BenchmarkShape looks for cliffs away from the workloads' shape. Compare the
// picoseconds that a sweep takes for each weight and chain.
func BenchmarkShape(b *testing.B) {
	for _, c := range []struct {
		visible, hidden rbm.Kind
		n, m, chains    int
	}{
		{n: 784, m: 500, chains: 128},
		{n: 784, m: 500, chains: 1},
		{n: 784, m: 500, chains: 10},
		{n: 784, m: 500, chains: 100},
		{n: 784, m: 500, chains: 1280},
		{n: 784, m: 500, chains: 2000},
		{n: 16, m: 8, chains: 128},
		{n: 784, m: 20, chains: 128},
		{n: 2480, m: 1581, chains: 128},
		{n: 4096, m: 2048, chains: 128},
		{rbm.Spin, rbm.Spin, 784, 500, 128},
		{rbm.Gaussian, rbm.Binary, 784, 500, 128},
		{rbm.Binary, rbm.Gaussian, 784, 500, 128},
		{rbm.Categorical, rbm.Binary, 777, 500, 128},
	} {
		b.Run(fmt.Sprintf("%v-%v/%dx%d/%d", c.visible, c.hidden, c.n, c.m, c.chains), func(b *testing.B) {
			visible := rbm.Layer{Kind: c.visible, Bias: slices.Repeat([]float64{-2}, c.n)}
			if c.visible == rbm.Categorical {
				visible.States = 21
			}
			rng, w := rand.New(rand.NewPCG(1, 2)), mat.NewDense(c.n, c.m, nil)
			w.Apply(func(int, int, float64) float64 { return 0.01 * rng.NormFloat64() }, w)
			m, err := rbm.New(visible, rbm.Layer{Kind: c.hidden, Bias: make([]float64, c.m)}, w)
			require.NoError(b, err)
			chains, err := m.NewChains(m, ebm.Streams{N: c.chains})
			require.NoError(b, err)
			rate := benchmarkSweeps(b, chains, 10)
			b.ReportMetric(1e12/rate/float64(c.n*c.m), "ps/weight")
		})
	}
}

// BenchmarkUpdate times PCD-1 with the options that real runs use.
func BenchmarkUpdate(b *testing.B) {
	train, _ := mnist.Sample()
	for _, c := range []struct {
		name string
		data mat.Matrix
		s    rbm.TrainSettings
	}{
		{"plain", train.Threshold(), rbm.TrainSettings{Uncentered: true}},
		{"centred", train.Threshold(), rbm.TrainSettings{}},
		{"centred-decay-redrawn", train.Redrawn(1), rbm.TrainSettings{L2: 1e-5}},
		{"centred-adam", train.Threshold(), rbm.TrainSettings{Optimizer: optim.Adam{}}},
		{"gaussian", train.Images, rbm.TrainSettings{VisibleKind: rbm.Gaussian}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.s.Hidden, c.s.Method, c.s.DropLast = 500, rbm.PCD{}, true
			benchmarkUpdates(b, c.data, c.s)
		})
	}
}

func benchmarkSweeps(b *testing.B, c ebm.Chains, sweeps int) (rate float64) {
	beta := slices.Repeat([]float64{1}, c.Len())
	require.NoError(b, c.Sweep(nil, beta, 40)) // the kernel settles on its layout
	return report(b, c.Len()*sweeps, "sweeps/s", func() error { return c.Sweep(nil, beta, sweeps) })
}

func benchmarkUpdates(b *testing.B, data mat.Matrix, s rbm.TrainSettings) {
	const updates = 10
	s.Updates = 1_000_000
	t, err := rbm.NewTrainer(data, s)
	require.NoError(b, err)
	report(b, updates, "updates/s", func() (err error) {
		for range updates {
			err = cmp.Or(err, t.Step())
		}
		return err
	})
}

// report gives the rate of a call that does so much work. As for the Python
// libraries, that is from the median time of a call, after one to warm up.
func report(b *testing.B, work int, unit string, call func() error) (rate float64) {
	require.NoError(b, call())
	times := make([]time.Duration, 0, 1<<16)
	b.ReportAllocs()
	for b.Loop() {
		began := time.Now()
		if err := call(); err != nil {
			b.Fatal(err)
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	rate = float64(work) / times[len(times)/2].Seconds()
	b.ReportMetric(rate, unit)
	return rate
}
