package cascade

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm"
)

// Layered is a deep machine of binary units whose states begin with the visible layer. A
// *dbm.Layered is one.
type Layered interface {
	ebm.Energy
	ebm.Kernel
	// Bottom returns the weights and the biases of the two lowest layers.
	Bottom() (weights *mat.Dense, visibleBias, hiddenBias []float64)
}

// CheckLayered is [Monitor.Check] for a layered deep Boltzmann machine. Call it from the
// trainer's Observer.
//
// The modes are those of the weights between the visible layer and the first hidden one.
// Their fluctuations are measured on chains of the whole machine. Rho leaves out the
// feedback of the higher layers, which can only bring a transition forward.
func (m *Monitor) CheckLayered(ctx context.Context, update int, model Layered) (Record, error) {
	if valid.IsNil(model) {
		return Record{}, wrap(errNilModel)
	}
	weights, visible, hidden := model.Bottom()
	bottom, err := rbm.New(rbm.Layer{Bias: visible}, rbm.Layer{Bias: hidden}, weights)
	if err != nil {
		return Record{}, wrap(err)
	}
	return m.check(ctx, update, bottom, subject{model, model.Dim()})
}
