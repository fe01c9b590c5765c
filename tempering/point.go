package tempering

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
)

// fewestKish is the Kish size below which a point is not to be relied on.
const fewestKish = 50

// Point holds the response functions at one β.
//
// If the base measure puts mass on states of infinite energy, then at β = 0
// MeanEnergy, VarEnergy and SpeedLimit are +Inf, and Slope is NaN.
type Point struct {
	Beta float64
	// FreeEnergy is −log Z(β) + log Z(β_0), not divided by β. For a posterior
	// whose ladder starts at 0, it is minus the log evidence at β = 1.
	FreeEnergy ebm.Estimate
	// MeanEnergy is the derivative of FreeEnergy.
	MeanEnergy ebm.Estimate
	// VarEnergy is minus its second derivative. It is the heat capacity of the
	// Bayesian literature, C = Var(log likelihood).
	VarEnergy ebm.Estimate
	// HeatCapacity is the physicist's, β²·VarEnergy.
	HeatCapacity ebm.Estimate
	// Observables holds the response of each observable, in their order.
	Observables []ObservableResponse
	// Kish is 1/Σw², the number of draws that carry the weight.
	Kish float64
	// Reliable reports that β lies within the ladder, that Kish is at least 50
	// and that MBAR converged.
	Reliable bool
}

// ObservableResponse describes one observable f at one β.
type ObservableResponse struct {
	// Mean is the order parameter m = E[f].
	Mean ebm.Estimate
	// Susceptibility is χ = β·Var f, the response of m to a field that couples
	// to f. It is not dm/dβ.
	Susceptibility ebm.Estimate
	// Slope is dm/dβ = −Cov(f, energy).
	Slope ebm.Estimate
	// SpeedLimit is √(Var f · Var energy), the response-speed bound on |Slope|.
	SpeedLimit ebm.Estimate

	variance float64
}

// At returns the response functions at beta. They are smooth in β and obey the
// identities between them exactly. It panics if beta is negative or not finite.
func (m *MBAR) At(beta float64) Point {
	mustBeBeta(beta)
	return m.view(m.section(beta))
}

// section is the point at one β from all draws, and without each block.
type section struct {
	whole   Point
	deleted []Point
}

func (m *MBAR) view(s section) Point {
	point := s.whole
	if m.deleted != wholePool {
		point = s.deleted[m.deleted]
	}
	point.Reliable = point.Reliable && m.Converged
	point.Observables = append([]ObservableResponse(nil), point.Observables...)
	return point
}

// The weighted sums behind a point: these, and then a group for each observable.
const (
	sumW = iota
	sumWW
	sumE
	sumEE
	energySums
)

const (
	sumF = iota
	sumFF
	sumFE
	observableSums
)

func (p *pool) section(beta float64) section {
	// Sums are taken about the heaviest draw, which lies near the mean.
	centre, peak := p.largestWeight(beta)
	width := energySums + observableSums*len(p.values)
	cells := p.sumCells(beta, centre, peak, width)

	byBin, whole := make([]float64, p.bins*width), make([]float64, width)
	for b := range p.blocks {
		floats.Add(byBin, cells[b*len(byBin):][:len(byBin)])
	}
	for bin := range p.bins {
		floats.Add(whole, byBin[bin*width:][:width])
	}
	s := section{whole: p.point(beta, whole, centre, peak), deleted: make([]Point, p.blocks)}

	kept, sums := make([]float64, len(byBin)), make([]float64, width)
	for b := range s.deleted {
		floats.SubTo(kept, byBin, cells[b*len(byBin):][:len(byBin)])
		clear(sums)
		for bin, factor := range p.factor[b] {
			kept[bin*width+sumWW] *= factor
			floats.AddScaled(sums, factor, kept[bin*width:][:width])
		}
		s.deleted[b] = p.point(beta, sums, centre, peak)
		s.deleted[b].FreeEnergy.Value += p.origin[b]
	}
	s.attachErrors()
	if beta == p.betas[0] { // 0 by definition, whatever the rounding
		s.whole.FreeEnergy = ebm.Estimate{}
	}
	return s
}

// unbounded reports whether states of infinite energy have weight at beta.
func (p *pool) unbounded(beta float64) bool { return beta == 0 && p.impossible }

func (p *pool) sumCells(beta float64, centre int, peak float64, width int) []float64 {
	cells := make([]float64, p.blocks*p.bins*width)
	for s, cell := range p.cell {
		l := p.logWeight(beta, s) - peak
		if l < 2*negligible { // twice, as a squared energy can make up for a small weight
			continue
		}
		w, e := math.Exp(l), p.energy[s]-p.energy[centre]
		sums := cells[int(cell)*width:][:width]
		sums[sumW] += w
		sums[sumWW] += w * w
		sums[sumE] += w * e
		sums[sumEE] += w * e * e
		for j, values := range p.values {
			f, sums := values[s]-values[centre], sums[energySums+observableSums*j:]
			sums[sumF] += w * f
			sums[sumFF] += w * f * f
			sums[sumFE] += w * f * e
		}
	}
	return cells
}

// point turns sums about draw centre, with weights over exp(peak), into values.
func (p *pool) point(beta float64, sums []float64, centre int, peak float64) Point {
	total := sums[sumW]
	meanE := sums[sumE] / total
	varE := max(sums[sumEE]/total-meanE*meanE, 0)
	point := Point{
		Beta:         beta,
		FreeEnergy:   ebm.Estimate{Value: (beta-p.betas[0])*p.shift - peak - math.Log(total)},
		MeanEnergy:   ebm.Estimate{Value: p.shift + p.energy[centre] + meanE},
		VarEnergy:    ebm.Estimate{Value: varE},
		HeatCapacity: ebm.Estimate{Value: beta * beta * varE},
		Observables:  make([]ObservableResponse, len(p.values)),
		Kish:         total * total / sums[sumWW],
	}
	point.Reliable = p.betas[0] <= beta && beta <= p.betas[len(p.betas)-1] && point.Kish >= fewestKish
	if p.unbounded(beta) {
		point.MeanEnergy.Value, point.VarEnergy.Value, point.HeatCapacity.Value = math.Inf(1), math.Inf(1), 0
	}
	for j, values := range p.values {
		sums := sums[energySums+observableSums*j:]
		mean := sums[sumF] / total
		variance := max(sums[sumFF]/total-mean*mean, 0)
		o := &point.Observables[j]
		o.variance = variance
		o.Mean.Value = values[centre] + mean
		o.Susceptibility.Value = beta * variance
		o.Slope.Value = mean*meanE - sums[sumFE]/total
		o.SpeedLimit.Value = math.Sqrt(variance * varE)
		if p.unbounded(beta) {
			o.Slope.Value, o.SpeedLimit.Value = math.NaN(), math.Inf(1)
		}
	}
	return point
}

// group returns estimates that share an ESS, with their mean first, and the variance
// behind that mean. Group 0 is the energy's, and each observable's follows.
func (p *Point) group(g int) (estimates [4]*ebm.Estimate, variance float64) {
	if g == 0 {
		return [...]*ebm.Estimate{&p.MeanEnergy, &p.FreeEnergy, &p.VarEnergy, &p.HeatCapacity}, p.VarEnergy.Value
	}
	o := &p.Observables[g-1]
	return [...]*ebm.Estimate{&o.Mean, &o.Susceptibility, &o.Slope, &o.SpeedLimit}, o.variance
}

func (s *section) attachErrors() {
	deleted := make([]float64, len(s.deleted))
	for g := range 1 + len(s.whole.Observables) {
		group, variance := s.whole.group(g)
		for i, estimate := range group {
			for b := range deleted {
				replicate, _ := s.deleted[b].group(g)
				deleted[b] = replicate[i].Value
			}
			estimate.StdErr = logspace.JackknifeError(deleted)
			estimate.ESS = logspace.EffectiveSize(variance, group[0].StdErr, s.whole.Kish)
		}
	}
}
