package dbm

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/thermo"
)

func (t *LayeredTrainer) allocate() {
	blockRows := layeredBlockRows(max(t.loop.BatchSize(), t.chains.Len()), t.settings.Workers)
	blocks := (max(t.loop.BatchSize(), t.chains.Len()) + blockRows - 1) / blockRows
	for range min(blocks, parallel.Workers(t.settings.Workers)) {
		t.solvers = append(t.solvers, newLayeredSolver(t.net, blockRows))
		t.readers = append(t.readers, t.evidence.reader())
	}
	t.ascent = newLayeredAscent(t)
}

// Step makes one update, even past the planned end. If a row missed the
// tolerance, the update is made all the same and the error wraps
// [ErrNotConverged]. After an [*ebm.DivergenceError] the model is the one from
// before that update, and only Restore lets the run go on.
func (t *LayeredTrainer) Step() error {
	if t.failure != nil {
		return t.failure
	}
	rate, err := t.loop.Rate()
	if err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	batch := t.loop.Batch()
	t.evidence.data = batch.Data
	t.refresh()

	var report ebm.Report
	if report.Unconverged, err = t.observeData(batch.Rows); err != nil {
		return err
	}
	if err := t.chains.Sweep(nil, t.ones, t.settings.Sweeps); err != nil {
		return err
	}
	if report.WeightNorm, err = t.ascent.step(len(batch.Rows), rate); err != nil {
		t.failure = fmt.Errorf("dbm: %w", err)
		return t.failure
	}
	t.netT = 0
	t.unconverged += report.Unconverged

	if t.loop.Regulated() || t.loop.WillReport() {
		report.Flip, report.HiddenFlip = t.chains.flipRate(0, 1), t.chains.flipRate(1, len(t.sizes))
		if report.Gap, err = t.gap(batch.Rows); err != nil {
			return err
		}
	}
	if err := t.loop.Finish(thermo.Observation{Flip: report.Flip, Gap: report.Gap}); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	if t.loop.Reporting() {
		t.loop.Report(report)
	}
	return t.notConverged(report.Unconverged)
}

// refresh brings the float32 parameters up to date.
func (t *LayeredTrainer) refresh() {
	temperature := t.loop.Temperature()
	if t.netT == temperature {
		return
	}
	t.netT = temperature
	layeredNarrow(t.net.bias, 1/temperature, t.bias.Values)
	_ = parallel.For(t.settings.Workers, len(t.ascent.bands), func(_, i int) error { // the body cannot fail
		band := &t.ascent.bands[i]
		size := t.sizes[band.l+1]
		layeredNarrow(t.net.weights[band.l][band.from*size:], 1/temperature, t.weights[band.l].Values[band.from*size:band.to*size])
		return nil
	})
	for _, b := range t.chains.blocks {
		b.forget()
	}
}

// layeredRead stores in known what is known of row i.
type layeredRead func(known []int, worker, i int) error

// solve runs mean field on n rows.
func (t *LayeredTrainer) solve(n int, read layeredRead, done func(s *layeredSolver[float32], r int)) error {
	blockRows := layeredBlockRows(n, t.settings.Workers)
	return parallel.For(len(t.solvers), (n+blockRows-1)/blockRows, func(worker, block int) error {
		s := t.solvers[worker]
		s.rows = 0
		for i := block * blockRows; i < min(n, (block+1)*blockRows); i++ {
			if err := read(s.known, worker, i); err != nil {
				return err
			}
			s.add(i, t.means)
		}
		s.settle()
		return s.solve(context.Background(), t.settings.Tolerance, t.settings.MaxIterations, func(r int) { done(s, r) })
	})
}

func (t *LayeredTrainer) reader(batch []int) layeredRead {
	return func(known []int, worker, i int) error {
		err := t.readers[worker].read(known, batch[i])
		if t.label {
			known[t.binary()] = t.labels[batch[i]]
		}
		return err
	}
}

// observeData hands the batch's mean field to the ascent.
func (t *LayeredTrainer) observeData(batch []int) (unconverged int, err error) {
	residuals := make([]float64, len(batch))
	err = t.solve(len(batch), t.reader(batch), func(s *layeredSolver[float32], r int) {
		slot := &s.slots[r]
		residuals[slot.id] = slot.residual
		for l := range t.sizes {
			copy(t.ascent.sample(l, slot.id), s.row(l, r))
		}
	})
	for _, residual := range residuals {
		if residual > t.settings.Tolerance {
			unconverged++
		}
	}
	return unconverged, err
}

// gap returns the mean free energy of the batch minus that of the chains.
func (t *LayeredTrainer) gap(batch []int) (float64, error) {
	t.refresh()
	mean := func(n int, read layeredRead) (float64, error) {
		free := make([]float64, n)
		err := t.solve(n, read, func(s *layeredSolver[float32], r int) { free[s.slots[r].id] = s.freeEnergy(r) })
		return stat.Mean(free, nil), err
	}
	data, err := mean(len(batch), t.reader(batch))
	if err != nil {
		return 0, err
	}
	chains, err := mean(t.chains.Len(), func(known []int, _, i int) error {
		t.chains.observe(known, i)
		return nil
	})
	return data - chains, err
}
