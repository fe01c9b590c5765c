package rbm

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/core"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/rbm/internal/trajectory"
)

// LikelihoodCurve is a [Hook] that follows log Z and the log-likelihood through
// training under any method, by trajectory AIS (Béreux et al., arXiv:2405.15376).
// The run itself is the annealing path: chains of the hook's own are swept once
// an update, and when the model moves from θ to θ′ each adds
//
//	f_θ(v) − f_θ′(v)
//
// to its log weight. They are resampled when fewer than 30% are effective.
//
// As with any AIS, log Z is low on average and so the likelihood is optimistic.
// The more so, and the less the error bar shows of it, the larger the steps and
// the slower the chains. If the run loses a mode and later regains it, as PCD may,
// the error can have either sign. Check the end of the curve with
// [Trajectory.Sample] or [Model.RAISE].
//
// It changes nothing in the run. The zero value follows log Z alone. One
// LikelihoodCurve serves one run.
type LikelihoodCurve struct {
	// Data are the sets to score, such as a training and a held-out set.
	Data []mat.Matrix
	// Every is the number of updates between points; 0 means 100. The first
	// update and the last planned one are always points.
	Every int
	// Chains is their number; 0 means 128.
	Chains int
	// Sweeps is their number in each update; 0 means 1.
	Sweeps int

	points []LikelihoodPoint
	chains *trajectory.Follower
	shape  *core.Model // has the chains' layers and no parameters of interest
	clock  hookClock
}

// LikelihoodPoint describes [Trainer.Model] after an update.
type LikelihoodPoint struct {
	Update int
	LogZ   ebm.Estimate
	// LogLikelihood holds the mean of log p(v) over each set of data, in nats.
	// Its standard error is that of LogZ.
	LogLikelihood []float64
}

const (
	curveKind    = "rbm-likelihood-curve"
	curveVersion = 1
)

// Points returns the curve so far.
func (c *LikelihoodCurve) Points() []LikelihoodPoint {
	points := slices.Clone(c.points)
	for i := range points {
		points[i].LogLikelihood = slices.Clone(points[i].LogLikelihood)
	}
	return points
}

// AfterUpdate implements [Hook].
func (c *LikelihoodCurve) AfterUpdate(t *Trainer) error {
	if err := cmp.Or(valid.NotNegativeFields(*c), valid.UpdateSweeps(c.Sweeps), c.clock.tick(t)); err != nil {
		return err
	}
	if c.chains == nil {
		return c.start(t)
	}
	if err := c.chains.Follow(t.machine, t.params.Packed, t.loop.Key("likelihood curve"), cmp.Or(c.Sweeps, 1)); err != nil {
		return err
	}
	if p := t.Progress(); p.Done%cmp.Or(c.Every, 100) != 0 && p.Done != p.Total {
		return nil
	}
	return c.addPoint(t)
}

func (c *LikelihoodCurve) start(t *Trainer) error {
	way, err := t.approach("likelihood curve's approach")
	if err != nil {
		return err
	}
	if c.shape, err = way.At(0); err != nil {
		return err
	}
	if c.chains, err = way.Follow(cmp.Or(c.Chains, defaultHookChains), nil); err != nil {
		return err
	}
	return c.addPoint(t)
}

func (c *LikelihoodCurve) addPoint(t *Trainer) error {
	inside := c.chains.LogZ()
	logZ, err := t.leaveLogZ(inside)
	if err != nil {
		return err
	}
	point := LikelihoodPoint{Update: t.Progress().Done, LogZ: logZ, LogLikelihood: make([]float64, len(c.Data))}
	for i, data := range c.Data {
		free, err := t.meanFreeEnergy(data)
		if err != nil {
			return fmt.Errorf("set %d of Data: %w", i, err)
		}
		point.LogLikelihood[i] = -free - inside.Value - t.frame.LogVolume()
	}
	c.points = append(c.points, point)
	return nil
}

// meanFreeEnergy is that of the present model in the trainer's frame.
func (t *Trainer) meanFreeEnergy(data mat.Matrix) (float64, error) {
	if err := t.batch.Visible.CheckData(data); err != nil {
		return 0, err
	}
	n, _ := data.Dims()
	p := gibbs.NewPopulation(t.machine, t.params.Packed, min(n, 256))
	var sum float64
	for chunk := range slices.Chunk(rows.Range(n), p.Lanes) {
		p.Visible.SetRows(t.frame.Data(data), chunk)
		sum += floats.Sum(p.FreeEnergies()[:len(chunk)])
	}
	return sum / float64(n), nil
}

// MarshalBinary implements encoding.BinaryMarshaler, for checkpoints.
func (c *LikelihoodCurve) MarshalBinary() ([]byte, error) {
	f := newHookFile(curveKind, curveVersion, c.settings())
	if c.chains != nil {
		c.clock.put(f)
		c.shape.Put(f, "shape.")
		c.chains.Put(f, "chains.")
		var updates []int
		var values []float64
		for _, p := range c.points {
			updates = append(updates, p.Update)
			values = append(append(values, p.LogZ.Value, p.LogZ.StdErr, p.LogZ.ESS), p.LogLikelihood...)
		}
		if len(values) != len(updates)*(3+len(c.Data)) {
			return nil, fmt.Errorf("the number of sets of Data has changed to %d during the run", len(c.Data))
		}
		f.PutInts("points.updates", updates)
		f.PutFloats("points.values", values, len(updates), 3+len(c.Data))
	}
	return f.MarshalBinary()
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. Chains, Sweeps and the
// number of sets of Data must be those of the saved curve.
func (c *LikelihoodCurve) UnmarshalBinary(data []byte) error {
	f, err := parseHook(data, curveKind, curveVersion, c.settings())
	if err != nil {
		return err
	}
	if !f.Has("updates") {
		c.points, c.chains, c.shape, c.clock = nil, nil, nil, hookClock{}
		return nil
	}
	shape, err := core.Get(f, "shape.")
	if err != nil {
		return err
	}
	clock, clockErr := getHookClock(f, shape)
	chains, chainsErr := trajectory.GetFollower(f, "chains.", shape, cmp.Or(c.Chains, defaultHookChains))
	updates, updatesErr := f.Ints("points.updates", tensorfile.Any)
	values, valuesErr := f.Floats("points.values", len(updates), 3+len(c.Data))
	if err := cmp.Or(clockErr, chainsErr, updatesErr, valuesErr); err != nil {
		return err
	}
	c.points, c.chains, c.shape, c.clock = nil, chains, shape, clock
	for v := range slices.Chunk(values, 3+len(c.Data)) {
		c.points = append(c.points, LikelihoodPoint{updates[len(c.points)], ebm.Estimate{Value: v[0], StdErr: v[1], ESS: v[2]}, v[3:]})
	}
	return nil
}

func (c *LikelihoodCurve) settings() string {
	return fmt.Sprintf("%d Chains, %d Sweeps and %d sets of Data", cmp.Or(c.Chains, defaultHookChains), cmp.Or(c.Sweeps, 1), len(c.Data))
}
