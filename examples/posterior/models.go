package main

import (
	"slices"

	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/posterior"
)

// data has the fields that the models read from a data.json.
type data struct {
	K         int
	X         [][]float64
	Y         []float64
	Sigma     []float64
	KidScore  []float64 `json:"kid_score"`
	MomIQ     []float64 `json:"mom_iq"`
	PriorOnly int       `json:"prior_only"`
}

// models has six posteriors of posteriordb, under the names of their folders.
var models = map[string]func(*posterior.Model, data){
	schools:                               eightSchools,
	"kidiq-kidscore_momiq":                kidIQ,
	"sblrc-blr":                           linearRegression,
	"diamonds-diamonds":                   diamonds,
	"arK-arK":                             autoregression,
	"low_dim_gauss_mix-low_dim_gauss_mix": twoNormals,
}

const schools = "eight_schools-eight_schools_noncentered"

// coaching holds the effects of coaching in eight schools, with their standard errors (Rubin, 1981).
var coaching = data{Y: []float64{28, 8, -3, 7, -1, 1, 18, 12}, Sigma: []float64{15, 10, 16, 11, 9, 11, 10, 18}}

func eightSchools(m *posterior.Model, d data) {
	standard := m.Real("theta_trans", ad.Normal(0, 1), len(d.Y))
	mu := m.Real("mu", ad.Normal(0, 5))
	tau := m.Positive("tau", ad.Cauchy(0, 5))
	theta := m.Report("theta", standard.Mul(tau).Add(mu))
	m.Observe(d.Y, ad.Normal(theta, d.Sigma))
}

func kidIQ(m *posterior.Model, d data) {
	beta := m.Real("beta", posterior.Flat(), 2)
	sigma := m.Positive("sigma", ad.Cauchy(0, 2.5))
	m.Observe(d.KidScore, ad.Normal(beta.At(1).Mul(d.MomIQ).Add(beta.At(0)), sigma))
}

func linearRegression(m *posterior.Model, d data) {
	x := ad.Const(d.X)
	_, columns := x.Dims()
	beta := m.Real("beta", ad.Normal(0, 10), columns)
	sigma := m.Positive("sigma", ad.Normal(0, 10))
	m.Observe(d.Y, ad.Normal(x.MatMul(beta), sigma))
}

func diamonds(m *posterior.Model, d data) {
	// The first column of X is all ones. The others are centred.
	n := len(d.Y)
	x := ad.Const(d.X).T().Slice(n, n*d.K).Reshape(d.K-1, n)
	means := x.RowSums().Div(n)

	b := m.Real("b", ad.Normal(0, 1), d.K-1)
	intercept := m.Real("Intercept", ad.StudentT(3, 8, 10))
	sigma := m.Positive("sigma", ad.StudentT(3, 0, 10))
	if d.PriorOnly == 0 {
		m.Observe(d.Y, ad.Normal(x.Sub(means).T().MatMul(b).Add(intercept), sigma))
	}
	m.Report("b_Intercept", intercept.Sub(means.Dot(b)))
}

func autoregression(m *posterior.Model, d data) {
	var past [][]float64
	for t := max(d.K, 0); t < len(d.Y); t++ {
		past = append(past, slices.Clone(d.Y[t-max(d.K, 0):t]))
		slices.Reverse(past[len(past)-1])
	}
	alpha := m.Real("alpha", ad.Normal(0, 10))
	beta := m.Real("beta", ad.Normal(0, 10), d.K)
	sigma := m.Positive("sigma", ad.Cauchy(0, 2.5))
	m.Observe(d.Y[len(d.Y)-len(past):], ad.Normal(ad.Const(past).MatMul(beta).Add(alpha), sigma))
}

func twoNormals(m *posterior.Model, d data) {
	mu := m.Ordered("mu", ad.Normal(0, 2), 2)
	sigma := m.Positive("sigma", ad.Normal(0, 2), 2)
	theta := m.Real("theta", ad.Beta(5, 5))
	m.Observe(d.Y, ad.Mixture(theta, ad.Normal(mu.At(0), sigma.At(0)), ad.Normal(mu.At(1), sigma.At(1))))
}
