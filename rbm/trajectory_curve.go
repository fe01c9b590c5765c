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
// Those chains fall behind a model that changes quickly, and cannot follow a mode that the
// run loses and regains. So with default settings the curve is tied to [Model.LogZ]: at the
// first point, whenever the updates have doubled, at the last planned update, and at every
// point if the exact sum is quick. A point between two such checks moves with them, and its
// error includes half of the chains' drift from one to the other. Next to a check that
// fails, the errors are infinite. [LikelihoodCurve.Err] tells whether all went well.
//
// If you set Chains or Sweeps you get exactly those chains, with no check. Their log Z is
// low on average, and so the likelihood is optimistic.
//
// It changes nothing in the run. The zero value follows log Z alone. One
// LikelihoodCurve serves one run.
type LikelihoodCurve struct {
	// Data are the sets to score, such as a training and a held-out set.
	Data []mat.Matrix
	// Every is the number of updates between points; 0 means 100. The first
	// update and the last planned one are always points.
	Every int
	// Chains is the number of chains that follow the model; 0 means 128.
	Chains int
	// Sweeps is the number of sweeps that they make in each update; 0 means 1.
	Sweeps int

	points []LikelihoodPoint // as the chains give them
	checks curveChecks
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
	c.checks.correct(points)
	return points
}

// Err returns an [ebm.UnreliableError] if a check has failed, or if the run has not
// yet come to the check of its latest points.
func (c *LikelihoodCurve) Err() error {
	if !c.checked() {
		return nil
	}
	return wrap(c.checks.err(c.points))
}

func (c *LikelihoodCurve) checked() bool { return c.Chains == 0 && c.Sweeps == 0 }

func (c *LikelihoodCurve) every() int { return cmp.Or(c.Every, 100) }

// AfterUpdate implements [Hook].
func (c *LikelihoodCurve) AfterUpdate(t *Trainer) error {
	if err := cmp.Or(valid.NotNegativeFields(*c), valid.UpdateSweeps(c.Sweeps), c.clock.tick(t)); err != nil {
		return err
	}
	if c.chains == nil {
		return c.start(t)
	}
	if err := c.checks.settle(t, c.points); err != nil {
		return err
	}
	if err := c.chains.Follow(t.machine, t.params.Packed, t.loop.Key("likelihood curve"), cmp.Or(c.Sweeps, 1)); err != nil {
		return err
	}
	if p := t.Progress(); p.Done%c.every() != 0 && p.Done != p.Total {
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
	if c.points = append(c.points, point); c.checked() {
		c.checks.schedule(t, c.points, c.every())
	}
	return c.checks.settle(t, c.points)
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
		c.checks.put(f)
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
		c.points, c.checks, c.chains, c.shape, c.clock = nil, curveChecks{}, nil, nil, hookClock{}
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
	checks, checksErr := getCurveChecks(f, len(updates))
	if err := cmp.Or(clockErr, chainsErr, updatesErr, valuesErr, checksErr); err != nil {
		return err
	}
	c.points, c.checks, c.chains, c.shape, c.clock = nil, checks, chains, shape, clock
	for v := range slices.Chunk(values, 3+len(c.Data)) {
		c.points = append(c.points, LikelihoodPoint{updates[len(c.points)], ebm.Estimate{Value: v[0], StdErr: v[1], ESS: v[2]}, v[3:]})
	}
	return nil
}

func (c *LikelihoodCurve) settings() string {
	return fmt.Sprintf("%d Chains, %d Sweeps and %d sets of Data", cmp.Or(c.Chains, defaultHookChains), cmp.Or(c.Sweeps, 1), len(c.Data))
}
